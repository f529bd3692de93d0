// Draws a graph that can be panned, zoomed and dragged apart.

import { h, patch, svg } from '../dom.js';
import { button, iconButton } from '../widgets.js';
import { direct, routed } from './edges.js';
import { LAYOUTS } from './layouts.js';
import { boundsOf } from './packing.js';

const [MIN_SCALE, MAX_SCALE] = [0.02, 2.5];
/** A pointer that moves less than this has clicked. */
const SLACK = 4;

export class Graph {
  /** @type {GraphNode[]} */
  #nodes = [];
  /** @type {GraphEdge[]} */
  #edges = [];
  /** @type {Placement} */
  #placement = { centres: new Map() };
  /** @type {(Route | undefined)[]} By the position of the edge. */
  #routes = [];
  /** @type {Map<string, Point>} */
  #dragged = new Map();
  #camera = { x: 0, y: 0, scale: 1 };
  /** Until the user moves the camera, it keeps the whole graph in sight. */
  #isFitted = true;
  #shape = '';
  #name;
  #layout;
  #world = h('div.world');
  #toolbar = h('div.graph-tools');
  #notice = h('div.graph-notice');
  #surface = h('div.surface', this.#world);
  element = h('div.graph', this.#surface, this.#notice, this.#toolbar);

  /** @param {string} name Under which its layout is remembered. @param {string} layout */
  constructor(name, layout) {
    this.#name = `flock.layout.${name}`;
    const remembered = localStorage.getItem(this.#name) ?? '';
    this.#layout = remembered in LAYOUTS ? remembered : layout;
    this.#surface.onpointerdown = (event) => this.#grab(event);
    this.#surface.onwheel = (event) => {
      event.preventDefault();
      const { left, top } = this.#surface.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 500)), { x: event.x - left, y: event.y - top });
    };
    new ResizeObserver(() => this.#isFitted && this.fit()).observe(this.#surface);
  }

  /**
   * Nodes move only when the set of nodes or edges changes.
   * @param {GraphNode[]} nodes
   * @param {GraphEdge[]} edges Those with an end that is missing are left out.
   * @param {Child} [notice]
   * @returns {void}
   */
  show(nodes, edges, notice) {
    const ids = new Set(nodes.map((it) => it.id));
    this.#nodes = nodes;
    this.#edges = edges.filter(({ from, to }) => from !== to && ids.has(from) && ids.has(to));
    const shape = [...ids, ...this.#edges.map((it) => `${it.from}>${it.to}`)].join();
    if (shape !== this.#shape) {
      const isAnother = !nodes.some((it) => this.#placement.centres.has(it.id));
      if (isAnother) this.#dragged.clear();
      this.#isFitted ||= isAnother;
      this.#shape = shape;
      this.#place();
    }
    patch(this.#notice, notice);
    this.#draw();
  }

  /** @param {string} [layout] By default the next one. @returns {void} */
  arrange(layout) {
    const names = Object.keys(LAYOUTS);
    this.#layout = layout ?? names[(names.indexOf(this.#layout) + 1) % names.length];
    localStorage.setItem(this.#name, this.#layout);
    this.#dragged.clear();
    this.#isFitted = true;
    this.#place();
    this.#draw();
  }

  /** @returns {void} */
  fit() {
    this.#isFitted = true;
    if (!this.#nodes.length) return;
    const centres = new Map([...this.#placement.centres, ...this.#dragged]);
    const { x, y, width, height } = boundsOf(this.#nodes, { ...this.#placement, centres });
    const { clientWidth, clientHeight } = this.#surface;
    const scale = Math.min(1.1, (clientWidth - 48) / width, (clientHeight - 84) / height);
    this.#aim({ x: x + width / 2, y: y + height / 2 }, Math.max(MIN_SCALE, scale));
  }

  /** Brings a node near, unless it can be read where it is. @param {string} id @returns {void} */
  reveal(id) {
    const node = this.#nodes.find((it) => it.id === id);
    if (!node) return;
    const [box, { x, y, scale }] = [this.#box(node), this.#camera];
    const [left, top] = [x + box.x * scale, y + box.y * scale];
    if (scale > 0.4 && left > 0 && top > 0 && left < this.#surface.clientWidth && top < this.#surface.clientHeight) {
      return;
    }
    this.#isFitted = false;
    this.#aim(box, Math.max(scale, 0.9));
  }

  /** @param {number} factor @param {Point} [around] On the screen. @returns {void} */
  zoom(factor, around = { x: this.#surface.clientWidth / 2, y: this.#surface.clientHeight / 2 }) {
    const { x, y, scale } = this.#camera;
    const ratio = Math.min(MAX_SCALE, Math.max(MIN_SCALE, scale * factor)) / scale;
    this.#isFitted = false;
    this.#look(around.x - (around.x - x) * ratio, around.y - (around.y - y) * ratio, scale * ratio);
  }

  /** @param {Point} centre @param {number} scale @returns {void} */
  #aim({ x, y }, scale) {
    this.#look(this.#surface.clientWidth / 2 - x * scale, (this.#surface.clientHeight - 40) / 2 - y * scale, scale);
  }

  /** @param {number} x @param {number} y @param {number} scale @returns {void} */
  #look(x, y, scale) {
    this.#camera = { x, y, scale };
    this.#world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    this.#world.style.setProperty('--scale', String(scale));
    this.#world.classList.toggle('small', scale < 0.6);
    this.#world.classList.toggle('far', scale < 0.35);
  }

  /** @returns {void} */
  #place() {
    if (this.#nodes.length) this.#placement = LAYOUTS[this.#layout](this.#nodes, this.#edges);
    this.#routes = this.#edges.map((edge) => this.#placement.routes?.get(edge));
    if (this.#isFitted) this.fit();
  }

  /** @param {GraphNode} node @returns {Box} */
  #box({ id, width, height }) {
    return { x: 0, y: 0, ...(this.#dragged.get(id) ?? this.#placement.centres.get(id)), width, height };
  }

  /** @param {PointerEvent} down @returns {void} */
  #grab(down) {
    if (down.button) return;
    const id = /** @type {Element} */ (down.target).closest('.node')?.getAttribute('data-key');
    const node = this.#nodes.find((it) => it.id === id);
    const [start, { scale }] = [node ? this.#box(node) : this.#camera, this.#camera];
    this.#surface.onpointermove = ({ x, y, pointerId, buttons }) => {
      if (!buttons) return void (this.#surface.onpointermove = null);
      const [dx, dy] = [x - down.x, y - down.y];
      if (Math.hypot(dx, dy) < SLACK && !this.#surface.hasPointerCapture(pointerId)) return;
      // Capturing also keeps the end of a drag from counting as a click on the node.
      this.#surface.setPointerCapture(pointerId);
      this.#isFitted = false;
      if (!node) return this.#look(start.x + dx, start.y + dy, scale);
      this.#dragged.set(node.id, { x: start.x + dx / scale, y: start.y + dy / scale });
      this.#draw();
    };
  }

  /** @returns {void} */
  #draw() {
    const boxes = Object.fromEntries(this.#nodes.map((node) => [node.id, this.#box(node)]));
    const { axis } = this.#placement;
    const shapes = this.#edges.map((edge, at) => {
      const route = !this.#dragged.has(edge.from) && !this.#dragged.has(edge.to) && this.#routes[at];
      const [from, to] = [boxes[edge.from], boxes[edge.to]];
      return { edge, ...(route && axis ? routed(from, to, route, axis) : direct(from, to)) };
    });
    const head = { id: 'arrow', viewBox: '0 0 8 8', refX: 6, refY: 4, markerWidth: 5.5, markerHeight: 5.5 };
    patch(
      this.#world,
      svg('svg', svg('marker', { ...head, orient: 'auto' }, svg('path', { d: 'M0 0L8 4L0 8z' })),
        shapes.map(({ edge, path }) => svg('path.edge', { d: path, class: edge.class, 'marker-end': 'url(#arrow)' }))),
      shapes.map(({ edge, label }) =>
        edge.label && h('span.edge-label', { class: edge.class, title: edge.title, vars: { ...label } }, edge.label)),
      this.#nodes.map(({ id, content, onselect: onclick, class: kind }) =>
        h(onclick ? 'button.node' : 'div.node', { 'data-key': id, class: kind, vars: { ...boxes[id] }, onclick },
          content)),
    );
    const layouts = Object.keys(LAYOUTS).map((name) => {
      const choice = button(name, () => this.arrange(name));
      choice.ariaPressed = String(name === this.#layout);
      return choice;
    });
    patch(this.#toolbar, this.#nodes.length > 0 && [
      h('div.segments', { role: 'group', 'aria-label': 'Layout' }, layouts),
      h('div.segments', iconButton('minus', 'Zoom out', () => this.zoom(0.8)),
        iconButton('plus', 'Zoom in', () => this.zoom(1.25)), iconButton('fit', 'Fit', () => this.fit())),
    ]);
  }
}
