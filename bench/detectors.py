"""Faster R-CNN and Mask R-CNN with seeded weights, and ten pictures of different sizes."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.models import detection

PICTURE = Path(__file__).parents[1] / "examples/data/cat.jpg"
BUILDERS = {
    "Faster R-CNN": detection.fasterrcnn_resnet50_fpn,
    "Mask R-CNN": detection.maskrcnn_resnet50_fpn,
}


def pictures() -> list[dict[str, Any]]:
    picture = Image.open(PICTURE).convert("RGB")
    width, height = picture.size
    parts = [
        picture.crop((width * i // 30, 0, width, height - height * i // 40)) for i in range(10)
    ]
    sizes = [(500 + 23 * i, 480 - 7 * i) for i in range(10)]
    arrays = [np.asarray(part.resize(size)) for part, size in zip(parts, sizes, strict=True)]
    return [{"image": array.transpose(2, 0, 1).astype(np.float32, "C") / 255} for array in arrays]


def unmatched(actual: Any, expected: Any) -> float:
    """The share of boxes that the other side lacks. Rounding can swap two, or tip an overlap."""
    return float(np.mean(np.abs(actual[:, None] - expected).max(2).min(1) > 0.1))


def exported(name: str, folder: Path) -> Path:
    """The scores are spread as a trained network's are, and 100 boxes pass."""
    path = folder / f"{name.lower().replace(' ', '_')}.onnx"
    if path.exists():
        return path
    torch.manual_seed(0)
    network = BUILDERS[name](weights=None, weights_backbone=None, box_score_thresh=0.5)
    example = [torch.from_numpy(pictures()[0]["image"])]
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        network.backbone.train()(network.eval().transform(example)[0].tensors)
        network.roi_heads.box_predictor.cls_score.weight *= 3
        folder.mkdir(parents=True, exist_ok=True)
        outputs = ["boxes", "labels", "scores", "masks"][: 3 + name.startswith("Mask")]
        axes = {"image": {1: "height", 2: "width"}} | {output: {0: "count"} for output in outputs}
        torch.onnx.export(
            network.eval(),
            (example,),
            path,
            input_names=["image"],
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return path
