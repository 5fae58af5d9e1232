"""A stream with a story in it: the sensors of a milling machine whose bearing wears out, again and again."""

import json
from typing import NamedTuple

import numpy as np

TOPIC = "machines"
RECORDS_PER_SECOND = 200
HEALTHY_SECONDS, WORN_SECONDS = 25, 40
STORY = {
    False: "The drive, the cooling and the hydraulics each move as a group. The other sensors are noise.",
    True: "A bearing has worn: the vibration and bearing sensors swing wide, and together.",
}
_TRUNCATED_EVERY = 700
_WORN_SPREAD = 4


class Sensor(NamedTuple):
    name: str
    mean: float
    spread: float
    cause: str | None = None
    coupling: float = 0
    """The correlation with its cause."""


SENSORS = (
    Sensor("motor_power_w", 7400, 900, "drive", 0.93),
    Sensor("motor_current_a", 18.5, 2.2, "drive", 0.89),
    Sensor("spindle_torque_nm", 42, 6, "drive", 0.84),
    Sensor("cutting_force_n", 1250, 180, "drive", 0.79),
    Sensor("spindle_speed_rpm", 8200, 140, "drive", -0.73),
    Sensor("feed_rate_mm_min", 950, 110, "drive", 0.66),
    Sensor("coolant_out_c", 31, 1.8, "cooling", 0.88),
    Sensor("chiller_duty_pct", 55, 9, "cooling", 0.82),
    Sensor("coolant_flow_l_min", 24, 2.1, "cooling", -0.76),
    Sensor("housing_temp_c", 38, 1.4, "cooling", 0.69),
    Sensor("thermal_growth_m", 2.1e-5, 3e-6, "cooling", 0.61),
    Sensor("pump_pressure_pa", 6.5e6, 3e5, "hydraulics", 0.87),
    Sensor("clamp_force_n", 18000, 950, "hydraulics", 0.8),
    Sensor("oil_flow_l_min", 12, 0.9, "hydraulics", -0.72),
    Sensor("valve_opening_pct", 48, 5, "hydraulics", 0.63),
    Sensor("vibration_x_mm_s", 2.4, 0.12, "bearing", 0.99),
    Sensor("vibration_y_mm_s", 2.1, 0.11, "bearing", 0.97),
    Sensor("vibration_z_mm_s", 1.2, 0.06, "bearing", 0.95),
    Sensor("bearing_noise_db", 71, 0.8, "bearing", 0.93),
    Sensor("bearing_temp_c", 46, 0.7, "bearing", 0.91),
    Sensor("spindle_runout_um", 5.5, 0.25, "bearing", 0.89),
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


def is_worn(second: float) -> bool:
    return second % (HEALTHY_SECONDS + WORN_SECONDS) >= HEALTHY_SECONDS


class Machine:
    """Makes the stream's messages in order, the same at every run but for their timestamps."""

    def __init__(self) -> None:
        self.sent = 0
        self._random = np.random.default_rng(0)

    @property
    def worn(self) -> bool:
        return is_worn(self.sent / RECORDS_PER_SECOND)

    def message(self, now: float) -> bytes:
        record: dict[str, object] = {"machine_id": 7, "timestamp": round(now, 3), "part": "flange"}
        record["cycle"] = self.sent
        record |= self._readings()
        self.sent += 1
        text = json.dumps(record).encode()
        # Now and then a message is cut short, so that there are dead letters to look at.
        return text[:100] if self.sent % _TRUNCATED_EVERY == 0 else text

    def _readings(self) -> dict[str, float]:
        causes: dict[str | None, float] = {}
        readings, worn = {}, self.worn
        draws = self._random.standard_normal((len(SENSORS), 2)).tolist()
        for (name, mean, spread, cause, coupling), (shared, own) in zip(SENSORS, draws, strict=True):
            if cause == "bearing":
                spread, coupling = (spread * _WORN_SPREAD, coupling) if worn else (spread, 0)
            deviation = coupling * causes.setdefault(cause, shared) + (1 - coupling**2) ** 0.5 * own
            readings[name] = float(f"{mean + spread * deviation:.6g}")
        return readings
