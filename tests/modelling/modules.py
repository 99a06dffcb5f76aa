"""Modules as users write them, for 12 steps of 5 features."""

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

MEAN, SPREAD = torch.tensor([82, 82, 37, 17, 130.0]), torch.tensor([12, 10, 0.5, 3, 30])


def scale(value):
    return (value.where(~value.isnan(), MEAN) - MEAN) / SPREAD


class Scaler(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(5)

    def forward(self, value):
        return self.norm(scale(value).mT).mT


class Lstm(nn.Module):
    def __init__(self, recurrent=nn.LSTM, batch_first=True):
        super().__init__()
        self.lstm, self.head = recurrent(5, 8, 2, batch_first=batch_first, dropout=0.5), nn.Linear(8, 1)

    def forward(self, value):
        return self.head(self.lstm(value)[0].mean(1)).squeeze()


class PackedGru(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru, self.score, self.head = nn.GRU(5, 8, bidirectional=True), nn.Linear(16, 1), nn.Linear(16, 2)

    def forward(self, value, length):
        packed = pack_padded_sequence(value, length.cpu(), batch_first=True, enforce_sorted=False)
        states = pad_packed_sequence(self.gru(packed)[0], batch_first=True)[0]
        padding = torch.arange(states.shape[1]) >= length[:, None]
        self.attention = self.score(states).masked_fill(padding[..., None], -torch.inf).softmax(1)
        return self.head((self.attention * states).sum(1)), self.attention


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(5, 8), nn.Linear(8, 2)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1)

    def forward(self, value, length):
        padding = torch.arange(12) >= length[:, None]
        states = self.encoder(self.embed(value), src_key_padding_mask=padding)
        return self.head(states.masked_fill(padding[..., None], 0).sum(1) / length[:, None])


class Convolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv1d(5, 8, 3), nn.BatchNorm1d(8), nn.ReLU(True), nn.Dropout(0.3))
        self.head = nn.Linear(9, 1)

    def forward(self, value, static):
        return self.head(torch.cat([self.layers(value.mT).mean(2), static / 100], 1))


class Formula(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, value):
        return self.function(value)


def low_pressure(value):
    """Log-odds from the second feature alone, in the planted window."""
    return -value[:, 5:8, 1].sum(1) - 2
