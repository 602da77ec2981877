"""Dynamometers with hidden parameters, and what their plants themselves say of a test."""

import math

import numpy as np

from rig._file.bench import Bench
from sim._twin.serve import twin_for
from tests.support.actuators import at_twin


def unknown_dynamometer(seed, changes=None):
    """The rig file has the wiring, the ratings and the load motor. The rest is in [sim].

    Even seeds are gearmotors. Of every four, two give the host rough constants and a heat limit.
    """
    pick = np.random.default_rng(seed)

    def between(low, high):
        return float(np.exp(pick.uniform(np.log(low), np.log(high))))

    geared, volts = seed % 2 == 0, 24
    ratio = int(pick.choice([5, 10, 19, 30])) if geared else 1
    constant = between(0.02, 0.05) if geared else between(0.1, 0.25)
    motor = {"resistance": between(1.2, 4), "torque_constant": constant}
    motor |= {"inductance": between(0.5e-3, 3e-3), "dead_band": pick.uniform(0, 0.3)}
    motor["rotor_inertia"] = between(1e-6, 4e-6) if geared else between(3e-5, 2e-4)
    if geared:
        motor["gear_efficiency"] = between(0.7, 0.92)
        motor["backlash"] = math.radians(pick.choice([0, 0.5, 1]))
    amperes = round(0.25 * volts / motor["resistance"], 1)
    torque, speed = amperes * constant * ratio, volts / (constant * ratio)
    orders = pick.choice([6, 8, 10, 12, 14, 18, 24, 36], 2, replace=False).tolist()
    cogging = {"order": orders[0], "amplitude": torque * between(0.01, 0.04)}
    second = {"order": 2 * orders[0], "amplitude": 0.3 * cogging["amplitude"]}
    motor["cogging"] = [wave | {"phase": pick.uniform(0, 6)} for wave in (cogging, second)]
    motor["ripple"] = [
        {"order": orders[1], "amplitude": between(0.015, 0.06), "phase": pick.uniform(0, 6)}
    ]
    inertia = motor["rotor_inertia"] * ratio**2
    coulomb = torque * between(0.01, 0.05)
    friction = {"coulomb": coulomb, "static": 1.2 * coulomb, "viscous": coulomb / speed}

    told = {"mode": "voltage", "gear_ratio": ratio, "supply_voltage": volts, "max_voltage": volts}
    told["max_current"] = amperes
    if seed % 4 > 1:
        told |= {k: motor[k] * between(0.9, 1.1) for k in ("resistance", "torque_constant")}
        told["rotor_inertia"] = motor["rotor_inertia"] * between(0.8, 1.25)
        told |= {"thermal_resistance": 6, "thermal_time_constant": 100, "max_temperature": 100}
    encoder = {"counts_per_rev": int(pick.choice([512, 2048])) if geared else 8192, "on": "motor"}
    joint = {"inertia": 0.3 * inertia, "encoder": encoder, "limits": {"speed": 1.3 * speed}}
    load = {"mode": "current", "torque_constant": constant * ratio, "max_current": 2 * amperes}
    load["rotor_inertia"] = inertia * between(1.5, 5)
    sensor = {"name": "torque", "kind": "torque", "joint": 1, "on": "load"}
    sensor["noise"] = torque * between(0.002, 0.01)
    rate = int(pick.choice([250, 500]))
    sim = {"joint": {"1": {"friction": friction, "motor": motor}}, "seed": seed}
    sim |= {"delay": pick.uniform(0, 1) / rate, "noise": {"current": between(0.005, 0.02)}}
    tables = {
        "mechanism": {"kind": "rotor"},
        "joint": [joint | {"motor": told}],
        "load_motor": {"motor": load, "encoder": {"counts_per_rev": 16384}},
        "sensor": [sensor],
        "loop": {"rate": rate},
        "sim": sim,
    }
    return Bench._from_data(tables, None, changes)


def with_the_truth(bench, *names):
    """The datasheet, and the efficiency at each point of its map by the plant's own ledger.

    The twin's torque sensor has a zero error, which the host is not told of.
    """
    wrong = {"sensor.1.offset": 5 * bench.sensor[0].noise} if bench.sensor else {}
    twin, books = twin_for(bench.replace(wrong)), {}
    energies = twin.plant.world.energies

    def note(live):
        if live.test == "map" and live.read("phase"):
            entry = energies.energy_supplied, -energies.work_external
            books.setdefault(live.read("phase"), []).append(entry)

    sheet, shares = at_twin(bench, *names, twin=twin, live=note), []
    for entries in books.values():
        supplied, given = np.subtract(entries[-1], entries[0])
        motoring = given / supplied if given > 0 else 0.0
        shares.append(supplied / given if supplied < 0 else motoring)
    return sheet, np.array(shares)


def errors(bench, sheet, shares):
    """The map's worst error in efficiency, and for each ripple its share of error and its order."""
    table = next(finding.table for finding in sheet.findings if finding.test == "map")
    power = np.abs(table["power"])
    worst = np.abs(table["efficiency"] - shares)[power > 0.1 * power.max()].max()
    motor, results = bench.plant.joint[0].motor, sheet.results
    found = {}
    for name, result, wave, scale in (
        ("cogging", "cogging_torque", motor.cogging[0], 1),
        ("ripple", "torque_ripple", motor.ripple[0], 100),
    ):
        order = results.get(f"{name}_order")
        error = results[result].value / scale / wave.amplitude - 1 if order else math.inf
        found[name] = error, order is not None and order.value == wave.order
    return float(worst), found
