"""A small convolutional network for MNIST, with channels enough to prune."""

from pathlib import Path

import numpy as np
from exports import write_graph
from models import Source
from numpy.typing import NDArray
from scoring import Labels

INPUT = "input"
EPOCHS, BATCH = 3, 50


def train_and_export(images: NDArray[np.float32], labels: Labels, target: Path) -> None:
    """`images` have their channel first."""
    import torch
    from torch import nn

    def block(inputs: int, outputs: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]

    torch.manual_seed(0)
    # A second thread gains little here, and loses much on a busy machine.
    torch.set_num_threads(1)
    network = nn.Sequential(
        *(*block(1, 32), nn.MaxPool2d(2)),
        *(*block(32, 64), nn.MaxPool2d(2)),
        *block(64, 64),
        *block(64, 64),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )
    pixels, classes = torch.from_numpy(images), torch.from_numpy(labels)
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(labels)).split(BATCH)]
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(pixels[rows]), classes[rows]).backward()
        optimizer.step()
        schedule.step()
    write_graph(Source(network, {INPUT: images}, labels, {0: "batch"}), "logits", target)
