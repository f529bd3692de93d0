// Puts nodes in layers so that edges run one way. An edge gets a place of its own in every layer that it crosses, and
// labels get layers between those of the nodes, so nothing is drawn over anything else.

/**
 * @typedef {object} Cell A node, a label or a bend.
 * @property {number} rank
 * @property {number} length Its size along the flow.
 * @property {number} breadth Its size across the flow.
 * @property {number} at Its centre across the flow.
 * @property {Cell[]} before
 * @property {Cell[]} after
 */

const SWEEPS = 12;

/** @param {string} [label] @returns {Size} */
function labelSize(label) {
  return label ? { width: label.length * 6.6 + 14, height: 18 } : { width: 0, height: 0 };
}

/**
 * Each node's layer. An edge that closes a cycle has no say.
 * @param {GraphNode[]} nodes
 * @param {GraphEdge[]} edges
 * @returns {Counts}
 */
export function ranks(nodes, edges) {
  const [leaving, fed] = [Map.groupBy(edges, (it) => it.from), new Set(edges.map((it) => it.to))];
  /** @type {string[]} */
  const order = [];
  /** @type {Counts} */
  const rank = Object.create(null);
  /** @param {string} id */
  const visit = (id) => {
    if (id in rank) return;
    rank[id] = 0;
    leaving.get(id)?.forEach((edge) => visit(edge.to));
    order.unshift(id);
  };
  [...nodes.filter((it) => !fed.has(it.id)), ...nodes].forEach((it) => visit(it.id));
  const position = Object.fromEntries(order.map((id, at) => [id, at]));
  /** @param {string} id */
  const next = (id) => (leaving.get(id) ?? []).map((it) => it.to).filter((to) => position[to] > position[id]);
  for (const id of order) for (const to of next(id)) rank[to] = Math.max(rank[to], rank[id] + 1);
  // A source stands just before what it feeds.
  for (const id of order) {
    if (!fed.has(id) && next(id).length) rank[id] = Math.min(...next(id).map((to) => rank[to])) - 1;
  }
  return rank;
}

/** @param {Cell} cell @param {Cell[]} neighbours @returns {number} */
function pull(cell, neighbours) {
  return neighbours.length ? neighbours.reduce((sum, it) => sum + it.at, 0) / neighbours.length : cell.at;
}

/**
 * Moves each cell as near to its wish as the order allows: cells that would collide move as one block.
 * @param {Cell[]} layer
 * @param {number[]} wishes
 * @returns {void}
 */
function settle(layer, wishes) {
  /** @type {{ sum: number, size: number }[]} */
  const blocks = [];
  let end = 0;
  const offsets = layer.map((cell) => (end += cell.breadth + 24) - cell.breadth / 2);
  wishes.forEach((wish, at) => {
    const block = { sum: wish - offsets[at], size: 1 };
    for (let last; (last = blocks.at(-1)) && last.sum / last.size > block.sum / block.size; blocks.pop()) {
      block.sum += last.sum;
      block.size += last.size;
    }
    blocks.push(block);
  });
  const shifts = blocks.flatMap(({ sum, size }) => Array(size).fill(sum / size));
  layer.forEach((cell, at) => (cell.at = offsets[at] + shifts[at]));
}

/** Orders each layer to cross few edges, and then straightens them. @param {Cell[][]} layers @returns {void} */
function untangle(layers) {
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const side = sweep % 2 ? 'after' : 'before';
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      layer.sort((a, b) => pull(a, a[side]) - pull(b, b[side]));
      settle(layer, layer.map((cell) => pull(cell, cell[side])));
    }
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const layer of layers) settle(layer, layer.map((cell) => pull(cell, [...cell.before, ...cell.after])));
  }
}

/** @param {GraphNode[]} nodes @param {GraphEdge[]} edges @param {'x' | 'y'} axis @returns {Placement} */
export function layered(nodes, edges, axis) {
  const rankOf = ranks(nodes, edges);
  /** @type {Cell[][]} */
  const layers = Array.from({ length: 2 * Math.max(0, ...Object.values(rankOf)) + 1 }, () => []);
  /** @type {(rank: number, size: Size) => Cell} */
  const add = (rank, { width, height }) => {
    const [length, breadth] = axis === 'x' ? [width, height] : [height, width];
    const cell = { rank, length, breadth, at: 0, before: [], after: [] };
    layers[rank].push(cell);
    return cell;
  };
  const cells = Object.fromEntries(nodes.map((node) => [node.id, add(2 * rankOf[node.id], node)]));
  const chains = edges.map((edge) => {
    const [first, last] = [cells[edge.from], cells[edge.to]].sort((a, b) => a.rank - b.rank);
    const bends = Array.from({ length: last.rank - first.rank - 1 }, (_, at) => first.rank + at + 1)
      .map((rank) => add(rank, labelSize(rank === last.rank - 1 ? edge.label : '')));
    [first, ...bends, last].reduce((one, next) => (one.after.push(next), next.before.push(one), next));
    return { edge, bends, isBackward: first !== cells[edge.from] };
  });
  untangle(layers);

  let end = 0;
  const lengths = layers.map((layer) => Math.max(0, ...layer.map((cell) => cell.length)));
  const middles = lengths.map((length) => (end += length + (axis === 'x' ? 34 : 21)) - length / 2);
  /** @type {(cell: Cell, shift?: number) => Point} */
  const point = ({ rank, at }, shift = 0) => {
    const along = middles[rank] + shift * lengths[rank];
    return axis === 'x' ? { x: along, y: at } : { x: at, y: along };
  };
  /** @type {Map<GraphEdge, Route>} */
  const routes = new Map();
  for (const { edge, bends, isBackward } of chains) {
    // It passes a layer of nodes in a straight line.
    const points = bends.flatMap((it) => (it.rank % 2 ? [point(it)] : [point(it, -0.5), point(it, 0.5)]));
    routes.set(edge, { label: points[points.length - 1], points: isBackward ? points.reverse() : points });
  }
  return { centres: new Map(nodes.map(({ id }) => [id, point(cells[id])])), axis, routes };
}
