"""Architectures with seeded weights: each must come out as ONNX with a dynamic batch."""

import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

CHECKED_BATCHES = (1, 6)


def _torchvision(name: str) -> Any:
    import torch
    import torchvision

    module = torchvision.models.get_model(name)
    # Untrained statistics let activations fade to nothing, where any answer would pass.
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1
    with torch.no_grad():
        module.train()(torch.randn(8, 3, 224, 224))
    return module


def _lstm() -> Any:
    from torch import nn

    class Classifier(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lstm = nn.LSTM(64, 256, num_layers=2, batch_first=True)
            self.head = nn.Linear(256, 10)

        def forward(self, x: Any) -> Any:
            return self.head(self.lstm(x)[0][:, -1])

    return Classifier()


def _unet() -> Any:
    import torch
    from torch import nn

    def block(inputs: int, outputs: int) -> nn.Module:
        layers: list[nn.Module] = []
        for width in (inputs, outputs):
            layers += [nn.Conv2d(width, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
        return nn.Sequential(*layers)

    class Level(nn.Module):
        def __init__(self, inputs: int, width: int, depth: int) -> None:
            super().__init__()
            self.down = block(inputs, width)
            inner = Level(width, 2 * width, depth - 1) if depth else block(width, 2 * width)
            self.inner = nn.Sequential(
                nn.MaxPool2d(2), inner, nn.ConvTranspose2d(2 * width, width, 2, stride=2)
            )
            self.up = block(2 * width, width)

        def forward(self, x: Any) -> Any:
            skip = self.down(x)
            return self.up(torch.cat([skip, self.inner(skip)], 1))

    return nn.Sequential(Level(3, 16, 3), nn.Conv2d(16, 2, 1))


ARCHITECTURES = {
    "Swin-T": (lambda: _torchvision("swin_t"), (3, 224, 224)),
    "MobileNetV3-Large": (lambda: _torchvision("mobilenet_v3_large"), (3, 224, 224)),
    "LSTM": (_lstm, (50, 64)),
    "U-Net": (_unet, (3, 128, 128)),
}


def check(name: str, seed: int, threads: int) -> dict[str, str]:
    import torch

    import burnish

    torch.manual_seed(seed)
    build, shape = ARCHITECTURES[name]
    module = build().eval()
    start = time.perf_counter()
    package = burnish.optimize(module, torch.randn(16, *shape), threads=threads, seed=seed)
    seconds = time.perf_counter() - start
    report = package.report

    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        with warnings.catch_warnings(action="ignore"):
            package.save(Path(folder) / "package")
        saved = burnish.load(Path(folder) / "package")
        inputs = [torch.randn(rows, *shape) for rows in CHECKED_BATCHES]
        error = max(float((saved(x) - module(x)).norm() / module(x).norm()) for x in inputs)

    def describe(index: int) -> str:
        row = report["candidates"][index]
        return f"{row['name']} on {row['runtime']}, {row['speedup']['value']:.2f}x"

    return {
        "Architecture": name,
        "Input": str(saved.inputs[0]),
        "Winner": describe(report["winner"]),
        "Saved": describe(report["shipped"][0]),
        "Relative error at batch 1 and 6": f"{error:.0e}",
        "Job, s": f"{seconds:.0f}",
    }
