"""Three plain networks for 224x224 images and 1,000 classes, which have no trained weights."""

import torch
from torch import nn

_PIXELS = 224 * 224
_CLASSES = 1000


def fcn() -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs in (3 * _PIXELS, 224, 224):
        layers += [nn.Linear(inputs, 224), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(224, _CLASSES))


def cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 6), (6, 12), (12, 24)):
        layers += [nn.Conv2d(inputs, outputs, 5), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(24, 1, 5), nn.ReLU(), nn.Flatten()]
    for inputs, outputs in ((20 * 20, 120), (120, 84)):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(84, _CLASSES))


class Recurrent(nn.Module):
    """Each colour of the image is one step."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(_PIXELS, 100, num_layers=100, batch_first=True)
        self.head = nn.Linear(100, _CLASSES)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.lstm(images.flatten(2))[0][:, -1])
        return logits
