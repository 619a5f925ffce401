"""The PyTorch tutorial's model, which hears a spoken command. Its one bug is the tutorial's story."""

import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        self.conv = nn.Conv1d(before, after, 3, stride=2, padding=1)
        self.norm = nn.BatchNorm1d(after)
        self.drop = nn.Dropout(0.1)

    def forward(self, x):
        x = self.norm(self.conv(x))
        return self.drop(F.relu(x))


class Head(nn.Module):
    def __init__(self, width, commands):
        super().__init__()
        self.linear = nn.Linear(width, commands)

    def forward(self, x):
        x = x.mean(dim=-1)
        x = F.dropout(x, 0.2)
        return self.linear(x)


class Spotter(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(Block(13, 16), Block(16, 24))
        self.head = Head(24, 8)

    def forward(self, sound):
        features = self.blocks(sound)
        return self.head(features).softmax(dim=-1)
