// The five ways to place a graph. Each gives the same graph the same places every time.

import { layered, ranks } from './layered.js';
import { packed } from './packing.js';

/** @typedef {(nodes: GraphNode[], edges: GraphEdge[]) => Placement} Layout */

/** @param {GraphNode[]} nodes @returns {Size} Room for any node, and for a label beside it. */
function cellOf(nodes) {
  return {
    width: Math.max(...nodes.map((it) => it.width)) + 110,
    height: Math.max(...nodes.map((it) => it.height)) + 70,
  };
}

/**
 * @param {GraphNode[]} nodes
 * @param {GraphEdge[]} edges
 * @param {(at: number) => Point} place Where the node at this position of the flow goes, in cells.
 * @returns {Placement}
 */
function inOrder(nodes, edges, place) {
  const [rank, { width, height }] = [ranks(nodes, edges), cellOf(nodes)];
  const order = nodes.toSorted((a, b) => rank[a.id] - rank[b.id]);
  return { centres: new Map(order.map(({ id }, at) => [id, { x: place(at).x * width, y: place(at).y * height }])) };
}

/** @param {number} size @returns {(at: number) => Point} */
function ring(size) {
  const radius = Math.max(0.6, size / 5.6);
  /** @param {number} at */
  const angle = (at) => (2 * Math.PI * at) / size;
  return (at) => ({ x: -0.8 * radius * Math.cos(angle(at)), y: -1.4 * radius * Math.sin(angle(at)) });
}

/** Rows run back and forth, so that neighbours in the flow stay neighbours. @type {Layout} */
function grid(nodes, edges) {
  const columns = Math.ceil(Math.sqrt(nodes.length * 0.6));
  return inOrder(nodes, edges, (at) => {
    const y = Math.floor(at / columns);
    return { x: y % 2 ? columns - 1 - (at % columns) : at % columns, y };
  });
}

/** Edges pull and nodes push, measured in cells. @type {Layout} */
function force(nodes, edges) {
  const [{ width, height }, start] = [cellOf(nodes), grid(nodes, edges).centres];
  const bodies = [...start].map(([id, { x, y }], at) => {
    return { id, x: x / width + Math.sin(at) / 9, y: y / height + Math.cos(at) / 9, dx: 0, dy: 0 };
  });
  const byId = Object.fromEntries(bodies.map((it) => [it.id, it]));
  /** @type {(a: typeof bodies[0], b: typeof bodies[0], strength: number) => void} */
  const attract = (a, b, strength) => {
    const [x, y] = [(b.x - a.x) * strength, (b.y - a.y) * strength];
    a.dx += x;
    a.dy += y;
    b.dx -= x;
    b.dy -= y;
  };
  for (let heat = 0.6; heat > 0.01; heat *= 0.97) {
    for (const body of bodies) Object.assign(body, { dx: -body.x * 0.35, dy: -body.y * 0.2 });
    bodies.forEach((a, at) => {
      for (const b of bodies.slice(at + 1)) attract(a, b, -0.5 / ((a.x - b.x) ** 2 + (a.y - b.y) ** 2 + 0.001));
    });
    for (const { from, to } of edges) attract(byId[from], byId[to], 0.6);
    for (const body of bodies) {
      const step = Math.min(0.3, heat / Math.hypot(body.dx, body.dy));
      body.x += body.dx * step;
      body.y += body.dy * step;
    }
  }
  // Forces do not rule out an overlap, so each node moves outwards until it is clear of those within.
  bodies.sort((a, b) => Math.hypot(a.x, a.y) - Math.hypot(b.x, b.y));
  bodies.forEach((body, at) => {
    const [angle, within] = [Math.atan2(body.y, body.x), bodies.slice(0, at)];
    while (within.some((it) => Math.abs(it.x - body.x) < 0.9 && Math.abs(it.y - body.y) < 0.85)) {
      body.x += Math.cos(angle) / 10;
      body.y += Math.sin(angle) / 10;
    }
  });
  return { centres: new Map(bodies.map(({ id, x, y }) => [id, { x: x * width, y: y * height }])) };
}

/** @type {Record<string, Layout>} */
export const LAYOUTS = {
  Across: packed((nodes, edges) => layered(nodes, edges, 'x')),
  Down: packed((nodes, edges) => layered(nodes, edges, 'y')),
  Circular: (nodes, edges) => inOrder(nodes, edges, ring(nodes.length)),
  Grid: grid,
  Force: force,
};
