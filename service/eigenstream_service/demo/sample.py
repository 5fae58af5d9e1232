"""A stream with a story in it: the sensors of a milling machine whose bearing wears out, again and again."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

TOPIC = "machines"
RECORDS_PER_SECOND = 200
# The rest of the cycle lets a half-life of 10 s forget the wear before it returns.
HEALTHY_SECONDS, WORN_SECONDS, CYCLE_SECONDS = 18, 24, 130
_TRUNCATED_EVERY = 700


class Sensor(NamedTuple):
    name: str
    mean: float
    spread: float
    cause: str | None = None
    coupling: float = 0
    """The correlation with its cause."""


SENSORS = (
    Sensor("motor_power_w", 7400, 900, "drive", 0.9),
    Sensor("motor_current_a", 18.5, 2.2, "drive", 0.79),
    Sensor("spindle_torque_nm", 42, 6, "drive", 0.68),
    Sensor("cutting_force_n", 1250, 180, "drive", 0.56),
    Sensor("spindle_speed_rpm", 8200, 140, "drive", -0.44),
    Sensor("feed_rate_mm_min", 950, 110, "drive", 0.32),
    Sensor("coolant_out_c", 31, 1.8, "cooling", 0.8),
    Sensor("chiller_duty_pct", 55, 9, "cooling", 0.68),
    Sensor("coolant_flow_l_min", 24, 2.1, "cooling", -0.55),
    Sensor("housing_temp_c", 38, 1.4, "cooling", 0.42),
    Sensor("thermal_growth_m", 2.1e-5, 3e-6, "cooling", 0.3),
    Sensor("pump_pressure_pa", 6.5e6, 3e5, "hydraulics", 0.74),
    Sensor("clamp_force_n", 18000, 950, "hydraulics", 0.6),
    Sensor("oil_flow_l_min", 12, 0.9, "hydraulics", -0.47),
    Sensor("valve_opening_pct", 48, 5, "hydraulics", 0.34),
    Sensor("vibration_x_mm_s", 4.4, 0.05, "bearing", 0.99),
    Sensor("vibration_y_mm_s", 3.9, 0.045, "bearing", 0.95),
    Sensor("vibration_z_mm_s", 2.2, 0.025, "bearing", 0.89),
    Sensor("bearing_noise_db", 71, 0.3, "bearing", 0.8),
    Sensor("bearing_temp_c", 46, 0.2, "bearing", 0.7),
    Sensor("spindle_runout_um", 8.5, 0.1, "bearing", 0.6),
    Sensor("air_pressure_pa", 101325, 420),
    Sensor("ambient_temp_c", 21, 0.6),
    Sensor("humidity_pct", 44, 3),
    Sensor("mains_voltage_v", 400, 2.5),
    Sensor("mains_frequency_hz", 50, 0.02),
    Sensor("light_lux", 620, 45),
    Sensor("dust_ug_m3", 35, 6),
    Sensor("network_delay_ms", 4.2, 0.7),
    Sensor("controller_load_pct", 37, 7),
    Sensor("free_memory_bytes", 2.1e9, 1.6e8),
    Sensor("wifi_signal_dbm", -58, 3),
)


class Machine:
    """Makes the stream's messages in order. Its story moves on with each, as long as `ageing` says so."""

    def __init__(self, ageing: Callable[[], bool] = lambda: True) -> None:
        self.sent = self._age = 0
        self._ageing = ageing
        self._random = np.random.default_rng(0)

    def story(self) -> str:
        if self._wear():
            return "A bearing is wearing out: its sensors swing ever wider, and together."
        if self._age > HEALTHY_SECONDS * RECORDS_PER_SECOND:
            return "The bearing has been replaced. Its sensors sink back as the old records fade."
        return "The drive, the cooling and the hydraulics each move as a group. The rest is noise."

    def message(self, now: float) -> bytes:
        record: dict[str, object] = {"machine_id": 7, "timestamp": round(now, 3), "part": "flange"}
        record["cycle"] = self.sent
        record |= self._readings()
        self.sent += 1
        self._age += self._ageing()
        text = json.dumps(record).encode()
        # Now and then a message is cut short, so that there are dead letters to look at.
        return text[:100] if self.sent % _TRUNCATED_EVERY == 0 else text

    def _wear(self) -> float:
        """How many times wider than usual the bearing's sensors swing; 0 while it is sound."""
        seconds = self._age / RECORDS_PER_SECOND % CYCLE_SECONDS - HEALTHY_SECONDS
        return 2.5 * 1.09**seconds if 0 <= seconds < WORN_SECONDS else 0

    def _readings(self) -> dict[str, float]:
        causes: dict[str | None, float] = {}
        readings, wear = {}, self._wear()
        draws = self._random.standard_normal((len(SENSORS), 2)).tolist()
        for (name, mean, spread, cause, coupling), (shared, own) in zip(SENSORS, draws, strict=True):
            if cause == "bearing":
                spread, coupling = (spread * wear, coupling) if wear else (spread, 0)
            deviation = coupling * causes.setdefault(cause, shared) + (1 - coupling**2) ** 0.5 * own
            readings[name] = float(f"{mean + spread * deviation:.6g}")
        return readings
