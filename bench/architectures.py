"""A sweep of public architectures of many kinds, each with one input and one output.

A quarter of them are held out: they are timed only once work on the others is done.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
import torchvision


class Calling(torch.nn.Module):
    """A model behind a function of plain tensors."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.model, *inputs)


@dataclass
class Architecture:
    build: Callable[[], torch.nn.Module]
    shape: tuple[int, ...] = (3, 224, 224)  # Of one example.
    takes_tokens: bool = False
    needs_dynamo: bool = False  # The TorchScript exporter, which is quicker, fails on it.


def from_torchvision(name: str, side: int = 224, **options: Any) -> Architecture:
    return Architecture(partial(torchvision.models.get_model, name, **options), (3, side, side))


def segmenter(name: str) -> Architecture:
    build = partial(torchvision.models.get_model, name, weights_backbone=None)
    return Architecture(lambda: Calling(build(), lambda m, x: m(x)["out"]), (3, 320, 320))


def detector(name: str) -> Architecture:
    """Its backbone and heads. What follows them has sizes that depend on the picture."""

    def predictions(model: Any, x: torch.Tensor) -> torch.Tensor:
        return torch.cat(list(model.head(list(model.backbone(x).values())).values()), -1)

    build = partial(torchvision.models.get_model, name, weights_backbone=None, num_classes=20)
    return Architecture(lambda: Calling(build(), predictions), (3, 320, 320))


# The other libraries take seconds to import, so each is imported when it is needed.


def from_timm(name: str, side: int = 224) -> Architecture:
    def build() -> torch.nn.Module:
        import timm

        return timm.create_model(name)

    return Architecture(build, (3, side, side))


def from_transformers(name: str, *shape: int, **sizes: Any) -> Architecture:
    """With its first output. Without a shape it takes 128 tokens."""

    def build() -> torch.nn.Module:
        import transformers

        kind = getattr(transformers, name)
        return Calling(kind(kind.config_class(**sizes)), lambda m, x: m(x)[0])

    return Architecture(build, shape or (128,), not shape)


def diffusion_unet() -> torch.nn.Module:
    """Stable Diffusion's blocks at a quarter of their width, at one time step and prompt."""
    import diffusers

    unet = diffusers.UNet2DConditionModel(
        block_out_channels=(80, 160, 320, 320), norm_num_groups=16, cross_attention_dim=192
    )
    unet.register_buffer("prompt", torch.randn(1, 77, 192))
    return Calling(unet, lambda m, x: m(x, 500, m.prompt.expand(x.shape[0], -1, -1))[0])


STUDIED = {
    "densenet121": from_torchvision("densenet121"),
    "inception_v3": from_timm("inception_v3", 299),
    "shufflenet_v2": from_torchvision("shufflenet_v2_x1_0"),
    "regnet_y": from_torchvision("regnet_y_800mf"),
    "resnext50": from_torchvision("resnext50_32x4d"),
    "efficientnet_v2": from_torchvision("efficientnet_v2_s"),
    "ghostnet": from_timm("ghostnet_100"),
    "res2net50": from_timm("res2net50_26w_4s"),
    "hrnet": from_timm("hrnet_w18_small"),
    "resnetv2_50": from_timm("resnetv2_50"),
    "convnextv2": from_timm("convnextv2_nano"),
    "swin": from_torchvision("swin_t"),
    "levit": from_timm("levit_128"),
    "mobilevit": from_timm("mobilevit_xs", 256),
    "poolformer": from_timm("poolformer_s12"),
    "maxvit": from_timm("maxvit_nano_rw_256", 256),
    "mixer": from_timm("mixer_s16_224"),
    "eva02": replace(from_timm("eva02_tiny_patch14_224"), needs_dynamo=True),
    "retinanet": detector("retinanet_resnet50_fpn_v2"),
    "rt_detr": from_transformers("RTDetrForObjectDetection", 3, 320, 320),
    "lraspp": segmenter("lraspp_mobilenet_v3_large"),
    "segformer": from_transformers("SegformerForSemanticSegmentation", 3, 256, 256),
    "swin2sr": from_transformers(
        "Swin2SRForImageSuperResolution", 3, 64, 64, embed_dim=60, depths=[6] * 4, num_heads=[6] * 4
    ),
    "diffusion_unet": Architecture(diffusion_unet, (4, 32, 32)),
    "wav2vec2": from_transformers("Wav2Vec2ForCTC", 32000, num_hidden_layers=6),
    "t5_encoder": from_transformers("T5EncoderModel"),
    "deberta": from_transformers(
        "DebertaV2Model",
        num_hidden_layers=6,
        hidden_size=384,
        num_attention_heads=6,
        intermediate_size=1536,
        relative_attention=True,
        pos_att_type=["p2c", "c2p"],
        position_buckets=256,
    ),
}
HELD_OUT = {
    "dpn68": from_timm("dpn68"),
    "mixnet": from_timm("mixnet_s"),
    "resnest14": from_timm("resnest14d"),
    "cspdarknet53": from_timm("cspdarknet53", 256),
    "xcit": from_timm("xcit_tiny_12_p16_224"),
    "davit": from_timm("davit_tiny"),
    "ssdlite": detector("ssdlite320_mobilenet_v3_large"),
    "deeplabv3": segmenter("deeplabv3_mobilenet_v3_large"),
    "speech_conformer": from_transformers(
        "Wav2Vec2ConformerForCTC", 32000, num_hidden_layers=4, vocab_size=32
    ),
}
SWEEP = STUDIED | HELD_OUT
SETS = {"main": ("resnet50", "mobilenet_v2", "vit_b_16"), "studied": STUDIED, "held_out": HELD_OUT}
