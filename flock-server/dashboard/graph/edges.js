// The shape of an edge between two boxes, whose `x` and `y` are their centres.

/** @typedef {{ path: string, label: Point }} Shape */

/** Room for the arrowhead. */
const CLEARANCE = 3;

/** @param {Point} point @returns {string} */
function text({ x, y }) {
  return `${x.toFixed(1)} ${y.toFixed(1)}`;
}

/**
 * Edges from different sides meet a box at different points.
 * @param {Box} box
 * @param {Point} toward
 * @param {'x' | 'y'} axis
 * @param {number} gap
 * @returns {Point}
 */
function port(box, toward, axis, gap) {
  /** @type {['x' | 'y', number, number]} */
  const [cross, length, breadth] = axis === 'x' ? ['y', box.width, box.height] : ['x', box.height, box.width];
  const point = { x: box.x, y: box.y };
  point[axis] += Math.sign(toward[axis] - box[axis]) * (length / 2 + gap);
  point[cross] += Math.tanh((toward[cross] - box[cross]) / breadth * 2.5) * breadth * 0.36;
  return point;
}

/** @param {Box} from @param {Box} to @param {Route} route @param {'x' | 'y'} axis @returns {Shape} */
export function routed(from, to, { points, label }, axis) {
  const all = [port(from, points[0], axis, 0), ...points, port(to, points[points.length - 1], axis, CLEARANCE)];
  const curves = all.slice(1).map((end, at) => {
    const middle = { [axis]: (all[at][axis] + end[axis]) / 2 };
    return `C${text({ ...all[at], ...middle })} ${text({ ...end, ...middle })} ${text(end)}`;
  });
  return { path: `M${text(all[0])}${curves.join('')}`, label };
}

/** @param {Box} box @param {Point} toward @param {number} gap @returns {Point} */
function border(box, toward, gap) {
  const [dx, dy] = [toward.x - box.x, toward.y - box.y];
  const share = Math.min((box.width / 2 + gap) / Math.abs(dx), (box.height / 2 + gap) / Math.abs(dy), 1);
  return { x: box.x + dx * share, y: box.y + dy * share };
}

/** It bows to one side, so that it does not lie on the edge that comes back. @type {(from: Box, to: Box) => Shape} */
export function direct(from, to) {
  const bow = { x: (from.x + to.x) / 2 + (to.y - from.y) * 0.12, y: (from.y + to.y) / 2 - (to.x - from.x) * 0.12 };
  const [start, end] = [border(from, bow, 0), border(to, bow, CLEARANCE)];
  const label = { x: (start.x + 2 * bow.x + end.x) / 4, y: (start.y + 2 * bow.y + end.y) / 4 };
  return { path: `M${text(start)}Q${text(bow)} ${text(end)}`, label };
}
