"""Public architectures as ONNX files, each with inputs of several shapes.

Weights come from Hugging Face where it has them. With TANDEM_SEEDED_WEIGHTS=1, for a machine with
no network, every model has seeded weights.
"""

import logging
import os
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
import transformers as hf
from architectures import Calling
from huggingface_hub import hf_hub_download

SEEDED = os.environ.get("TANDEM_SEEDED_WEIGHTS") == "1"
MODELS = Path(os.environ.get("TANDEM_MODELS", Path(__file__).parents[2] / "build/models"))


@dataclass
class Entry:
    build: Callable  # Gives the module.
    inputs: Callable  # Gives a list of sets of inputs. The first is the exporter's example.
    open_axes: list = field(default_factory=lambda: [{0: "batch"}])  # For each input.


def from_hub(kind, name, config):
    return kind(config) if SEEDED else kind.from_pretrained(name)


def calibrated(network, side=224):
    """Seeded weights that keep the signal alive through batch norms and layer scales.

    The images differ in contrast and colour. Otherwise a batch norm after a global pooling would
    see almost no variance, and magnify every rounding as no trained one does.
    """
    for name, parameter in network.named_parameters():
        if name.endswith(("gamma", "layer_scale")):
            torch.nn.init.uniform_(parameter, 0.1, 0.5)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.2, 0.8)
            torch.nn.init.normal_(module.bias, 0.2, 0.2)
    with torch.no_grad():
        noise = torch.randn(8, 3, side, side)
        network.train()(noise * (0.5 + torch.rand(8, 1, 1, 1)) + 0.5 * torch.randn(8, 3, 1, 1))
    return network


def images(side=224):
    return lambda: [(torch.randn(batch, 3, side, side),) for batch in (2, 1)]


def sentences(*shapes):
    """Token numbers, a mask that hides the end of each later sentence, and token types."""

    def sentence(batch, length):
        kept = torch.arange(length) < length - torch.arange(batch)[:, None]
        tokens = torch.randint(1000, 20000, (batch, length))
        return tokens, kept.long(), torch.zeros_like(tokens)

    return lambda: [sentence(*shape) for shape in shapes or [(2, 19), (1, 64)]]


def vit():
    model = from_hub(hf.ViTForImageClassification, "google/vit-base-patch16-224", hf.ViTConfig())
    return Calling(model, lambda m, x: m(x).logits)


def minilm():
    config = hf.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    model = from_hub(hf.BertModel, "sentence-transformers/all-MiniLM-L6-v2", config)
    return Calling(model, lambda m, *x: m(*x).last_hidden_state)


def distilgpt2():
    def step(model, tokens, mask, *past):
        cache = hf.DynamicCache()
        for layer in range(6):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        output = model(tokens, attention_mask=mask, past_key_values=cache, use_cache=True)
        layers = output.past_key_values.layers
        return output.logits, *(t for layer in layers for t in (layer.keys, layer.values))

    config = hf.GPT2Config(n_layer=6)
    return Calling(from_hub(hf.GPT2LMHeadModel, "distilbert/distilgpt2", config), step)


def gpt2_inputs():
    def step(batch, new, past):
        cache = [0.5 * torch.randn(batch, 12, past, 64) for _ in range(12)]
        mask = torch.ones(batch, past + new, dtype=torch.long)
        return torch.randint(0, 50000, (batch, new)), mask, *cache

    return [step(2, 3, 5), step(1, 9, 0), step(1, 1, 9), step(1, 1, 10)]


def whisper_encoder():
    model = from_hub(hf.WhisperModel, "openai/whisper-tiny", hf.WhisperConfig())
    return Calling(model.encoder, lambda m, x: m(x).last_hidden_state)


def detr():
    if SEEDED:
        backbone = hf.ResNetConfig(out_features=["stage4"])
        model = hf.DetrForObjectDetection(hf.DetrConfig(backbone_config=backbone))
    else:
        model = hf.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return Calling(model, lambda m, x: m(x).to_tuple()[:2])


def deeplabv3():
    network = torchvision.models.segmentation.deeplabv3_resnet50(weights_backbone=None)
    return Calling(calibrated(network), lambda m, x: m(x)["out"])


def lstm():
    network = torch.nn.LSTM(48, 96, num_layers=2, bidirectional=True, batch_first=True)
    return Calling(network, lambda m, x: m(x)[0])


def t5_encoder():
    model = from_hub(hf.T5EncoderModel, "google-t5/t5-small", hf.T5Config())
    return Calling(model, lambda m, tokens, mask, _: m(tokens, mask).last_hidden_state)


def llama():
    config = hf.LlamaConfig(
        hidden_size=256, intermediate_size=688, num_hidden_layers=3, num_attention_heads=8,
        num_key_value_heads=2, use_cache=False,
    )  # fmt: skip
    return Calling(hf.LlamaModel(config), lambda m, x, mask, _: m(x, mask).last_hidden_state)


def dinov2():
    config = hf.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    model = from_hub(hf.Dinov2Model, "facebook/dinov2-small", config)
    return Calling(model, lambda m, x: m(x).last_hidden_state)


def wav2vec2():
    model = from_hub(hf.Wav2Vec2ForCTC, "facebook/wav2vec2-base-960h", hf.Wav2Vec2Config())
    return Calling(model, lambda m, x: m(x).logits)


def segformer():
    return Calling(hf.SegformerForSemanticSegmentation(hf.SegformerConfig()), lambda m, x: m(x)[0])


def ssdlite():
    """A detector with its own post-processing, whose outputs' sizes depend on the image."""
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=4, score_thresh=0.3, detections_per_img=20
    )
    calibrated(Calling(network, lambda m, x: m.head(list(m.backbone(x).values()))), 320)
    return Calling(network, lambda m, x: tuple(m([x[0]])[0].values()))


def resnet50():
    return (
        timm.create_model("resnet50.a1_in1k", pretrained=True)
        if not SEEDED
        else vision("resnet50")()
    )


def vision(name):
    return lambda: calibrated(torchvision.models.get_model(name))


def timm_model(name, side=224):
    return lambda: calibrated(timm.create_model(name), side)


TEXT = [{0: "batch", 1: "length"}] * 3
GPT2 = [{0: "batch", 1: "new"}, {0: "batch", 1: "all"}] + [{0: "batch", 2: "past"}] * 12

MAIN = {
    "vit": Entry(vit, images()),
    "minilm": Entry(minilm, sentences((2, 19), (1, 7), (5, 128), (3, 33)), TEXT),
    "distilgpt2": Entry(distilgpt2, gpt2_inputs, GPT2),
    "whisper_encoder": Entry(whisper_encoder, lambda: [(torch.randn(1, 80, 3000),)], [{}]),
    "detr": Entry(detr, lambda: [(torch.randn(1, 3, 320, 416),)], [{}]),
    "convnext": Entry(vision("convnext_tiny"), images()),
    "deeplabv3": Entry(deeplabv3, images(129)),
    "lstm": Entry(lstm, lambda: [(torch.randn(3, 20, 48),)], [{}]),
}
MORE = {
    "swin": Entry(vision("swin_t"), lambda: images()()[1:], [{}]),
    "densenet": Entry(vision("densenet121"), images()),
    "shufflenet": Entry(vision("shufflenet_v2_x1_0"), images()),
    "ssdlite": Entry(ssdlite, lambda: [(torch.rand(1, 3, 320, 320),)], [{}]),
    "r3d": Entry(torchvision.models.video.r3d_18, lambda: [(torch.randn(1, 3, 8, 56, 56),)], [{}]),
    "mobilevit": Entry(timm_model("mobilevit_xxs", 256), images(256)),
    "poolformer": Entry(timm_model("poolformer_s12"), images()),
    "t5_encoder": Entry(t5_encoder, sentences(), TEXT),
    "llama": Entry(llama, sentences(), TEXT),
    "dinov2": Entry(dinov2, images()),
    "wav2vec2": Entry(wav2vec2, lambda: [(torch.randn(1, 16000),)], [{}]),
    "segformer": Entry(segformer, images(128)),
}
ENTRIES = MAIN | MORE | {"resnet50": Entry(resnet50, images())}


def inputs_of(name):
    torch.manual_seed(1)
    return [[np.asarray(tensor) for tensor in inputs] for inputs in ENTRIES[name].inputs()]


def export(name, exporter):
    """Writes the model with the "dynamo" or the "torchscript" exporter, unless it is there."""
    path = MODELS / f"zoo_{name}_{exporter}.onnx"
    if path.exists():
        return path
    MODELS.mkdir(parents=True, exist_ok=True)
    if exporter == "hub":
        return shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    entry = ENTRIES[name]
    torch.manual_seed(0)
    module = Calling(entry.build(), lambda model, *inputs: model(*inputs)).eval()
    names = [f"input_{i}" for i in range(len(entry.open_axes))]
    if exporter == "dynamo":
        shapes = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in entry.open_axes)
        options = {"dynamo": True, "dynamic_shapes": (shapes,)}
    else:
        axes = dict(zip(names, entry.open_axes, strict=True))
        options = {"dynamo": False, "dynamic_axes": axes, "opset_version": 14}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        example = entry.inputs()[0]
        torch.onnx.export(module, example, path, input_names=names, verbose=False, **options)
    return path
