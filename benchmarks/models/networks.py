"""The PyTorch modules that no library has. Only processes that need PyTorch import this."""

import itertools

import torch
import torchvision
from torch import Tensor, nn
from transformers import AutoModel


class ClassToken(nn.Module):
    def __init__(self, hub_name: str) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(hub_name)

    def forward(self, pixel_values: Tensor) -> Tensor:
        return self.encoder(pixel_values=pixel_values).pooler_output


class NormalizedMean(nn.Module):
    """The Transformer, mean Pooling and Normalize modules of sentence-transformers."""

    def __init__(self, hub_name: str) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(hub_name)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> Tensor:
        types = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        tokens = self.encoder(
            input_ids=input_ids, attention_mask=attention_mask, **types
        ).last_hidden_state
        mask = attention_mask.unsqueeze(-1).expand(tokens.size()).to(tokens.dtype)
        mean = (tokens * mask).sum(1) / torch.clamp(mask.sum(1), min=1e-9)
        return nn.functional.normalize(mean, p=2, dim=1)


class TextClassifier(nn.Module):
    def __init__(self, hub_name: str, layers: int) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(hub_name)
        del self.encoder.encoder.layer[layers:]
        self.encoder.embeddings.requires_grad_(False)
        self.head = nn.Linear(self.encoder.config.hidden_size, 2)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = self.encoder(input_ids, attention_mask).last_hidden_state
        weights = attention_mask.unsqueeze(-1).to(states.dtype)
        return self.head((states * weights).sum(1) / weights.sum(1))


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(64, 256, num_layers=2, batch_first=True)
        self.head = nn.Linear(256, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0][:, -1])


class UNet(nn.Module):
    """Four levels below the first, as in Ronneberger et al. (2015), padded, with batch norms."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(5)]
        self.down = nn.ModuleList(
            convolutions(a, b, b) for a, b in itertools.pairwise([3, *widths])
        )
        self.unfold = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.up = nn.ModuleList(convolutions(2 * w, w, w) for w in widths[-2::-1])
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for level in self.down[1:]:
            skips.append(level(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for unfold, level in zip(self.unfold, self.up, strict=True):
            x = level(torch.cat([skips.pop(), unfold(x)], 1))
        return self.head(x)


def convolutions(*widths: int, bias: bool = True) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNetLevel(nn.Module):
    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        wider = 2 * width
        self.down = convolutions(inputs, width, width)
        inner = UNetLevel(width, wider, depth - 1) if depth else convolutions(width, wider, wider)
        self.inner = nn.Sequential(nn.MaxPool2d(2), inner, nn.ConvTranspose2d(wider, width, 2, 2))
        self.up = convolutions(wider, width, width)

    def forward(self, x: Tensor) -> Tensor:
        skip = self.down(x)
        return self.up(torch.cat([skip, self.inner(skip)], 1))


def unet() -> nn.Module:
    return nn.Sequential(UNetLevel(3, 16, 3), nn.Conv2d(16, 2, 1))


def untrained(name: str) -> nn.Module:
    module = torchvision.models.get_model(name)
    # Untrained statistics let activations fade to nothing, where any answer would pass.
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1
    with torch.no_grad():
        module.train()(torch.randn(8, 3, 224, 224))
    return module


def digit_dense() -> nn.Module:
    layers = [nn.Linear(784, 1536), nn.ReLU(), nn.Linear(1536, 1024), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(1024, 10))


def digit_cnn() -> nn.Module:
    return nn.Sequential(
        *(convolutions(1, 32, bias=False), nn.MaxPool2d(2)),
        *(convolutions(32, 64, bias=False), nn.MaxPool2d(2)),
        convolutions(64, 64, 64, bias=False),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )
