"""The PyTorch peers: a small U-Net, a small DnCNN, and the very same cellular network."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ommatid.network.lattice import MERGE_GAIN


def _block(inputs, outputs):
    return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class UNet(nn.Module):
    """Widths 8, 16 and 32, with batch norm: about 30,000 weights."""

    def __init__(self, planes, outputs):
        super().__init__()
        widths = [(planes, 8), (8, 16), (16, 32), (48, 16), (24, 8)]
        self.blocks = nn.ModuleList(nn.Sequential(*_block(a, b), *_block(b, b)) for a, b in widths)
        self.readout = nn.Conv2d(8, outputs, 1)

    def forward(self, x):
        fine = self.blocks[0](x)
        middle = self.blocks[1](functional.max_pool2d(fine, 2))
        x = self.blocks[2](functional.max_pool2d(middle, 2))
        x = self.blocks[3](torch.cat([functional.interpolate(x, scale_factor=2), middle], 1))
        return self.readout(self.blocks[4](torch.cat([functional.interpolate(x, scale_factor=2), fine], 1)))


def dncnn(planes, outputs):
    """8 layers of 16 channels: about 14,000 weights."""
    middle = [layer for _ in range(6) for layer in _block(16, 16)]
    first, last = nn.Conv2d(planes, 16, 3, padding=1), nn.Conv2d(16, outputs, 3, padding=1)
    return nn.Sequential(first, nn.ReLU(inplace=True), *middle, last)


def fold_batch_norm(module):
    """Merge each batch norm into the convolution before it, as one does before deployment."""
    for layers in [m for m in module.eval().modules() if isinstance(m, nn.Sequential)]:
        for i in range(1, len(layers)):
            if isinstance(layers[i], nn.BatchNorm2d):
                layers[i - 1] = nn.utils.fuse_conv_bn_eval(layers[i - 1], layers[i])
                layers[i] = nn.Identity()
    return module


class Cellular(nn.Module):
    """An ommatid image network with the same weights. The inputs' share is computed once a spacing."""

    def __init__(self, network, weights):
        super().__init__()
        matrices = network.layout.split(weights)
        nodes = network.cell.nodes
        columns = network.cell.input_columns
        state = matrices["cell"][:, columns : columns + 9 * nodes].reshape(nodes, 9, nodes)
        arrays = {
            "pixel": matrices["cell"][:, :columns].reshape(nodes, -1, 3, 3),
            "state": state[:, [0, 1, 2, 3, 8, 4, 5, 6, 7]].transpose(0, 2, 1).reshape(nodes, nodes, 3, 3),
            "bias": matrices["bias"].T,
            "gain": matrices["gain"].T[..., None, None],
            "readout": matrices["readout"][:, :-1, None, None],
            "offset": matrices["readout"][:, -1],
        }
        for name, array in arrays.items():
            setattr(self, name, nn.Parameter(torch.tensor(np.ascontiguousarray(array), dtype=torch.float32)))
        self.spacings = network.spacings
        self.activation = torch.relu_ if network.cell.activation == "relu" else torch.tanh_

    def forward(self, x):
        drives, saved = {}, {}
        for spacing in sorted(set(self.spacings)):
            x = functional.avg_pool2d(x, 2) if spacing > 1 else x
            drives[spacing] = functional.conv2d(x, self.pixel, padding=1).contiguous(memory_format=torch.channels_last)
        state, before = None, 1
        for t, spacing in enumerate(self.spacings):
            if spacing > before:
                saved[before], state = state, functional.avg_pool2d(state, 2)
            elif spacing < before:
                state = functional.interpolate(state, scale_factor=2).add_(saved[spacing]).mul_(MERGE_GAIN)
            if state is None:
                net = drives[1] + self.bias[t, :, None, None]
            else:
                net = functional.conv2d(state, self.state, self.bias[t], padding=1).add_(drives[spacing])
            active = self.activation(net)
            state = active * self.gain[t] if torch.is_grad_enabled() else active.mul_(self.gain[t])
            before = spacing
        return functional.conv2d(state, self.readout, self.offset)
