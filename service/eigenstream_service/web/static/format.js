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

export function clock(seconds) {
  const date = new Date(seconds * 1000);
  const time = date.toLocaleTimeString("en-GB");
  if (date.toDateString() === new Date().toDateString()) return time;
  return `${date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} ${time}`;
}
