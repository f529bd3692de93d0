// Lays out each connected part of a graph alone, and packs the parts into rows. In one row, a flock with several
// independent workflows would be a thin strip.

const GAP = 48;
/** The width of a typical canvas over its height. */
const ASPECT = 1.3;

/** @param {GraphNode[]} nodes @param {GraphEdge[]} edges @returns {Map<string, string>} One node for each part. */
function partsOf(nodes, edges) {
  const ends = edges.flatMap(({ from, to }) => [[from, to], [to, from]]);
  const neighbours = Map.groupBy(ends, ([end]) => end);
  /** @type {Map<string, string>} */
  const parts = new Map();
  for (const { id: first } of nodes) {
    for (const open = [first]; open.length; ) {
      const id = /** @type {string} */ (open.pop());
      if (parts.has(id)) continue;
      parts.set(id, first);
      open.push(...(neighbours.get(id) ?? []).map(([, other]) => other));
    }
  }
  return parts;
}

/** @param {GraphNode[]} nodes @param {Placement} placement @returns {Box} Its `x` and `y` are the top left corner. */
export function boundsOf(nodes, { centres, routes }) {
  const bends = [...(routes?.values() ?? [])].flatMap((it) => it.points).map((it) => ({ ...it, width: 60, height: 0 }));
  const boxes = nodes.map(({ id, width, height }) => ({ x: 0, y: 0, ...centres.get(id), width, height }));
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y, width, height } of [...boxes, ...bends]) {
    [left, right] = [Math.min(left, x - width / 2), Math.max(right, x + width / 2)];
    [top, bottom] = [Math.min(top, y - height / 2), Math.max(bottom, y + height / 2)];
  }
  return { x: left, y: top, width: right - left, height: bottom - top };
}

/** @param {import('./layouts.js').Layout} layout @returns {import('./layouts.js').Layout} */
export function packed(layout) {
  return (nodes, edges) => {
    const partOf = partsOf(nodes, edges);
    const edgesOf = Map.groupBy(edges, (it) => partOf.get(it.from));
    const parts = [...Map.groupBy(nodes, (it) => partOf.get(it.id))].map(([first, own]) => {
      const placement = layout(own, edgesOf.get(first) ?? []);
      return { ...placement, bounds: boundsOf(own, placement) };
    });
    const area = parts.reduce((sum, { bounds }) => sum + (bounds.width + GAP) * (bounds.height + GAP), 0);
    const rowWidth = Math.sqrt(area * ASPECT);

    /** @type {Required<Omit<Placement, 'axis'>>} */
    const all = { centres: new Map(), routes: new Map() };
    let [left, top, bottom] = [0, 0, 0];
    for (const { centres, routes = [], bounds } of parts.toSorted((a, b) => b.bounds.height - a.bounds.height)) {
      if (left && left + bounds.width / 2 > rowWidth) [left, top] = [0, bottom + GAP];
      /** @type {(point: Point) => Point} */
      const moved = ({ x, y }) => ({ x: x - bounds.x + left, y: y - bounds.y + top });
      for (const [id, centre] of centres) all.centres.set(id, moved(centre));
      for (const [edge, route] of routes) {
        all.routes.set(edge, { points: route.points.map(moved), label: moved(route.label) });
      }
      [left, bottom] = [left + bounds.width + GAP, Math.max(bottom, top + bounds.height)];
    }
    return { ...all, axis: parts[0]?.axis };
  };
}
