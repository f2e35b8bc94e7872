"""DeepXDE as both races use it: float64, four tanh layers on scaled inputs, and L-BFGS."""

import os


def load(seed=0):
    os.environ["DDE_BACKEND"] = "pytorch"
    import deepxde as dde

    dde.config.set_default_float("float64")
    dde.config.set_random_seed(seed)
    return dde


def network(dde, width, centre, spread):
    import torch

    layers = dde.nn.FNN([len(centre), *[width] * 4, 1], "tanh", "Glorot normal")
    centre, spread = torch.tensor(centre), torch.tensor(spread)
    layers.apply_feature_transform(lambda x: (x - centre) / spread)
    return layers


def train_for_ever(dde, model, weight, **options):
    """Torch's L-BFGS skips its update where y.s < 1e-10, so the loss needs a large weight."""
    dde.optimizers.set_LBFGS_options(maxiter=10**6, gtol=0)
    model.compile("L-BFGS", loss_weights=[weight, weight], **options)
    model.train(verbose=0)
