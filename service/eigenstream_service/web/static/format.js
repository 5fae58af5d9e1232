// Numbers and times as the page shows them.

const formatter = (options) => new Intl.NumberFormat("en", options).format;

export const whole = formatter({ maximumFractionDigits: 0 });
export const brief = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const tickPercent = formatter({ style: "percent", maximumSignificantDigits: 3 });

const tenths = formatter({ style: "percent", minimumFractionDigits: 1 });
const thousandths = formatter({ style: "percent", minimumFractionDigits: 3 });

/** Among thousands of features even the largest share is small, and needs more digits. */
export const percent = (share, largest = 1) => (largest < 0.02 ? thousandths : tenths)(share);
export const count = (number) => (number < 1e7 ? whole(number) : brief(number));
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const score = (ratio) => (ratio < 10 ? ratio.toFixed(2) : brief(ratio));

/** A value in a feature's own unit, which may be of any size. */
export function reading(value, digits = 4) {
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) return value.toExponential(digits - 1);
  return size >= 10 ** (digits - 1) ? whole(value) : String(Number(value.toPrecision(digits)));
}

export const timeOfDay = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");

/** The date, or "" for today. */
export function day(seconds) {
  const [date, today] = [new Date(seconds * 1000), new Date()];
  if (date.toDateString() === today.toDateString()) return "";
  const year = date.getFullYear() === today.getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString("en-GB", { day: "numeric", month: "short", year });
}

export const clock = (seconds) => `${day(seconds)} ${timeOfDay(seconds)}`.trim();

export function duration(seconds) {
  const units = [
    ["days", 86400],
    ["h", 3600],
    ["min", 60],
  ];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${whole(seconds / length)} ${unit}`;
}

export function listed(names, most, total = names.length) {
  return names.slice(0, most).join(", ") + (total > most ? ` and ${whole(total - most)} more` : "");
}
