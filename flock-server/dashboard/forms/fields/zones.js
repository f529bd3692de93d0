// Finds the moments that a time on the clock stands for in a time zone.

const DAY = 86_400_000;

/** @typedef {{ ms: number, offset: string }} Moment Since 1970, and an offset such as `+02:00`. */

/** @param {number} ms @param {string} timeZone @returns {string} Before zones were agreed on, it has seconds too. */
function offsetAt(ms, timeZone) {
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  return /GMT(\S+)/.exec(format.format(ms))?.[1] ?? '+00:00';
}

/** @param {string} offset @returns {number} */
function millisecondsOf(offset) {
  const [hours, minutes, seconds = 0] = offset.slice(1).split(':').map(Number);
  return (offset.startsWith('+') ? 1000 : -1000) * (hours * 3600 + minutes * 60 + seconds);
}

/**
 * @param {string} wall Such as `2025-03-30T02:30:00`.
 * @param {string} zone
 * @returns {Moment[]} In order. There is none if the clocks skip that time, and two if they go back over it.
 */
export function momentsOf(wall, zone) {
  const asUtc = Date.parse(`${wall}Z`);
  if (Number.isNaN(asUtc)) return [];
  const offsets = new Set([asUtc - DAY, asUtc + DAY].map((ms) => offsetAt(ms, zone)));
  const moments = [...offsets].map((offset) => ({ ms: asUtc - millisecondsOf(offset), offset }));
  return moments.filter((it) => offsetAt(it.ms, zone) === it.offset);
}

/** @returns {string} */
export function localZone() {
  return Intl.DateTimeFormat().resolvedOptions().timeZone;
}
