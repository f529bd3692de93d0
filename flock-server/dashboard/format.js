// Numbers, times and ids as short text.

const NUMBER = new Intl.NumberFormat('en', { maximumFractionDigits: 2 });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: 'short', timeStyle: 'medium', hourCycle: 'h23' });

/** @param {number} value @param {string} [noun] In the singular. @returns {string} */
export function count(value, noun) {
  return NUMBER.format(value) + (noun ? ` ${noun}${value === 1 ? '' : 's'}` : '');
}

/** Only nothing is 0%, and only all is 100%. @param {number} share @returns {string} */
export function percent(share) {
  if (share > 0 && share < 0.0001) return '<0.01%';
  if (share > 0.999 && share < 1) return '>99.9%';
  const digits = share < 0.01 ? 2 : share < 0.1 || share > 0.99 ? 1 : 0;
  return `${Number((share * 100).toFixed(digits))}%`;
}

/** @param {number} amount @returns {string} A small one keeps its first digits. */
export function cost(amount) {
  return amount.toLocaleString('en', amount < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 });
}

/** @param {number} bytes @returns {string} */
export function size(bytes) {
  return bytes < 1e6 ? `${count(Math.ceil(bytes / 1e3))} kB` : `${count(Math.round(bytes / 1e5) / 10)} MB`;
}

/** @param {number} ms @returns {string} */
export function duration(ms) {
  if (ms < 1000) return `${ms < 10 ? count(ms) : Math.round(ms)} ms`;
  return ms < 120_000 ? `${count(ms / 1000)} s` : `${count(Math.round(ms / 6000) / 10)} min`;
}

/** With the date, unless it is today's. @param {string | number} moment @returns {string} */
export function time(moment) {
  const date = new Date(moment);
  return (date.toDateString() === new Date().toDateString() ? TIME : DATE).format(date);
}

/** The end of a UUID, since those of one moment begin alike. @param {string} id @returns {string} */
export function shortId(id) {
  return /^[\da-f-]{24,28}([\da-f]{8}(@rerun|@call)?)$/.exec(id)?.[1] ?? id;
}

/** @param {unknown} error @returns {string} */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {Counts} counts @returns {string} Such as "Order, 2 × Payment". */
export function amounts(counts) {
  return Object.entries(counts).map(([type, n]) => (n > 1 ? `${n} × ${type}` : type)).join(', ');
}
