"""A neuron, for `ctensor explain`."""

import torch

x, target = torch.tensor(2.0), 0.5
w = torch.tensor(0.5, requires_grad=True)
b = torch.tensor(0.2, requires_grad=True)

y = torch.sin(w * x + b)
error = (y - target) ** 2
loss = error + 0.1 * w.abs()

loss.backward()
print(w.grad, b.grad)
