"""What the network is trained on."""

import torch
from torch import Tensor

from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import constant, norm, separation, to_angles, wrapped
from scanpath3d.model.networks.horizon.knots import COVERAGE, USUAL_TURN, mixture
from scanpath3d.model.networks.horizon.network import HorizonNetwork


def loss(network: HorizonNetwork, history: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """`truth` `[batch, knots, COLUMNS]` has positions measured from the head's now, and counts where `known`."""
    knots = network(history)
    now = history[:, :1]
    usual = constant(torch, USUAL_TURN[:, 0], history)
    has_distance = (now[..., stream.HAS_DISTANCE] * truth[..., stream.HAS_DISTANCE]).floor()

    error = separation(torch, knots.direction, truth[..., stream.GAZE])
    outside = (error.detach() + 1e-3).log() - knots.log_radius[..., 0]
    cone = torch.maximum(COVERAGE * outside, (COVERAGE - 1) * outside)  # least at the quantile
    head = norm(truth[..., stream.POSITION] - knots.position)[..., 0]
    distance = ((truth[..., stream.LOG_DISTANCE] - knots.log_distance).abs() * has_distance)[..., 0]

    spread = mixture(torch, network.torch_layers(), knots)
    turn = wrapped(to_angles(torch, truth[..., stream.GAZE]) - knots.gaze)
    change = torch.cat([turn, truth[..., stream.LOG_DISTANCE] - now[..., stream.LOG_DISTANCE]], -1)
    surprise = ((change[:, :, None] - spread.centres) / spread.scales).abs() + spread.scales.log()
    yaw, pitch, depth = surprise.unbind(-1)
    log_likelihood = (spread.logits.log_softmax(-1) - yaw - pitch - depth * has_distance).logsumexp(-1)

    miss = (error / knots.staleness[..., 0] + 0.2 * head) / usual
    total: Tensor = miss + 0.3 * cone + 0.1 * distance - 0.25 * log_likelihood
    return (total * known).mean()
