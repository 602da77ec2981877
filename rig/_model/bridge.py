"""What a real drive does with its command: dead band, coasting between pulses, and being off."""

import numpy as np

from rig._jit import jitable
from rig._model.friction import clip, sign
from rig._model.motor import Flow, drive, electrical_energy, regulated, resistance_at, warmed
from rig._model.parameters import PASSIVE, TORQUE, VOLTAGE
from rig._model.record import Rec


@jitable
def _pulsed(p: Rec, period: float, resistance: float, volts: float, v: float) -> float:
    """The mean current of a bridge whose diodes carry it back to the supply between pulses."""
    way, duty = sign(volts), abs(volts) / p.supply
    emf = way * p.gain * v
    on, off = (p.supply - emf) / resistance, (p.supply + emf) / resistance
    tail = 0.0  # the share of a period in which the current runs down
    if p.inductance > 0 and on > 0 and off > 0:
        lag = p.inductance / (resistance * period)
        peak = -on * np.expm1(-duty / lag)
        tail = min(lag * np.log1p(peak / off), 1 - duty)
    return way * (on * duty - off * tail)


@jitable
def energise(p: Rec, body: Rec, enabled: float, h: float) -> None:
    """Work out the motor's current and torque for a step of `h`."""
    if p.mode == PASSIVE:
        return
    v = body.shaft_v if body.gap > 0 else body.v
    resistance = resistance_at(p, body.temperature)
    command = body.command if enabled else 0.0
    if p.mode == VOLTAGE:
        command = sign(command) * clip(abs(command) - body.dead_band, 0.0, p.supply)
    else:
        most = min(p.max_current * p.gain, p.max_torque) / (1.0 if p.mode == TORQUE else p.gain)
        command = clip(command, -most, most)
    flow: Flow
    if not enabled and body.coasts:
        flow = regulated(p, resistance, 0.0, v)
    elif enabled and body.pulse_period > 0:
        flow = regulated(p, resistance, _pulsed(p, body.pulse_period, resistance, command, v), v)
    else:
        flow = drive(p, resistance, command, body.current, v, h, not enabled)
    body.volts, body.mean, body.mean_slope, body.final, body.final_slope, body.variance = flow
    body.torque = p.gain * body.mean + (p.torque_offset if enabled else 0.0)
    body.torque_slope = 2 * p.gain * body.mean_slope


@jitable
def settle(p: Rec, body: Rec, world: Rec, v: float, dv: float, moved: float, h: float) -> float:
    """Finish the winding's step, now that the shaft's motion is known. Returns the mean torque."""
    surplus = 2 * (moved / h - v)  # the gain in speed, had it been steady
    mean = body.mean - body.mean_slope * surplus
    if p.resistance > 0:
        resistance = resistance_at(p, body.temperature)
        flow = body.volts, body.mean, body.mean_slope, body.final, body.final_slope, body.variance
        supplied, copper = electrical_energy(p, resistance, flow, body.current, mean, v, dv, h)
        world.energy_supplied += supplied
        world.loss_copper += copper
        body.temperature = warmed(p, body.temperature, copper, h)
    else:
        world.energy_supplied += p.gain * mean * moved
    world.energy_supplied += (body.torque - p.gain * body.mean) * moved  # the torque offset's
    body.current = body.final - body.final_slope * dv
    body.charge += mean * h
    body.flux += body.volts * h
    return body.torque - 0.5 * body.torque_slope * surplus
