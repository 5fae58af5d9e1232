"""A stream with a story in it: a fleet of milling machines, in which one bearing after another wears out."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

TOPIC = "machines"
MACHINES = tuple(f"mill-{number}" for number in range(1, 7))
FAULTY = MACHINES[2]
"""The first whose bearing wears."""
RECORDS_PER_SECOND = 300
# These are sent at once, dated in the past, so that there is a ranking and a baseline from the start.
PAST_RECORDS = 20 * RECORDS_PER_SECOND
HEALTHY_RECORDS = PAST_RECORDS + 6 * RECORDS_PER_SECOND
FAULT_RECORDS = 15 * RECORDS_PER_SECOND
# The rest of a cycle lets a half-life of 10 s forget one fault before the next.
_CYCLE_RECORDS = 90 * RECORDS_PER_SECOND
TRUNCATED_EVERY = 701
_NO_READING, _NO_READING_SHARE = -999, 0.02


class Sensor(NamedTuple):
    """A reading that follows its `cause` with the correlation `coupling`."""

    name: str
    mean: float
    spread: float
    cause: str | None = None
    coupling: float = 0


SENSORS = (
    Sensor("motor_power_w", 7400, 900, "drive", 0.999),
    Sensor("motor_current_a", 18.5, 2.2, "drive", 0.97),
    Sensor("spindle_torque_nm", 42, 6, "drive", 0.94),
    Sensor("cutting_force_n", 1250, 180, "drive", 0.85),
    Sensor("spindle_speed_rpm", 8200, 140, "drive", -0.7),
    Sensor("feed_rate_mm_min", 950, 110, "drive", 0.55),
    Sensor("coolant_c", 31, 1.8, "cooling", 0.5),
    Sensor("chiller_duty_pct", 55, 9, "cooling", 0.6),
    Sensor("coolant_flow_l_min", 24, 2.1, "cooling", -0.5),
    Sensor("vibration_x_mm_s", 4.4, 0.1, "bearing", 0.98),
    Sensor("vibration_y_mm_s", 3.9, 0.09, "bearing", 0.95),
    Sensor("bearing_noise_db", 71, 0.5, "bearing", 0.9),
    Sensor("bearing_temp_c", 46, 0.4, "bearing", 0.8),
    Sensor("air_pressure_pa", 101325, 420),
    Sensor("humidity_pct", 44, 3),
    Sensor("mains_voltage_v", 400, 2.5),
)


class Fleet:
    """Makes the machines' messages in turn. Past `PAST_RECORDS`, its story moves on only while `ageing` says so."""

    def __init__(self, ageing: Callable[[], bool] = lambda: True) -> None:
        self.sent = self._age = 0
        self._ageing = ageing
        self._random = np.random.default_rng(0)

    @property
    def turn(self) -> int:
        """Which of `MACHINES` sends the next message."""
        return self.sent % len(MACHINES)

    def story(self) -> str:
        machine, wear = self._fault()
        if wear:
            return f"A bearing of {machine} is wearing out: its sensors climb, and swing together."
        if self._age > HEALTHY_RECORDS:
            return f"The bearing of {machine} has been replaced. Its sensors sink back as the old records fade."
        return f"In each of {len(MACHINES)} mills, the drive and the cooling move as groups. The rest is noise."

    def message(self, now: float) -> bytes:
        record: dict[str, object] = {"machine": MACHINES[self.turn], "timestamp": round(now, 3)}
        record |= self._readings()
        self.sent += 1
        self._age += self._age < PAST_RECORDS or self._ageing()
        text = json.dumps(record).encode()
        # Now and then a message is cut short, so that there are dead letters to look at.
        return text[:100] if self.sent % TRUNCATED_EVERY == 0 else text

    def _fault(self) -> tuple[str, float]:
        """The machine whose turn it is, and how many times wider its bearing's sensors swing; 0 while it is sound."""
        cycle, age = divmod(self._age - HEALTHY_RECORDS, _CYCLE_RECORDS)
        machine = MACHINES[(MACHINES.index(FAULTY) + cycle) % len(MACHINES)]
        return machine, 3 + 4 * age / FAULT_RECORDS if cycle >= 0 and age < FAULT_RECORDS else 0

    def _readings(self) -> dict[str, float]:
        machine, wear = self._fault()
        worn = bool(wear) and machine == MACHINES[self.turn]
        # Each machine works at a load of its own, which is why each is a series.
        causes: dict[str | None, float] = {"drive": self.turn - len(MACHINES) / 2 + self._random.standard_normal()}
        readings, draws = {}, self._random.standard_normal((len(SENSORS), 2)).tolist()
        for sensor, (shared, own) in zip(SENSORS, draws, strict=True):
            coupling = sensor.coupling if worn or sensor.cause != "bearing" else 0
            deviation = coupling * causes.setdefault(sensor.cause, shared) + (1 - coupling**2) ** 0.5 * own
            if worn and sensor.cause == "bearing":
                deviation = wear * (1.5 + deviation)
            readings[sensor.name] = float(f"{sensor.mean + sensor.spread * deviation:.6g}")
        readings["coolant_f"] = round(1.8 * readings["coolant_c"] + 32, 3)
        if self._random.random() < _NO_READING_SHARE:
            readings["humidity_pct"] = _NO_READING
        return readings
