// The shapes that the modules hand to each other. Only the type checker reads this file.

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined | Counts | ((event: any) => unknown)>;
type Tagged<T> = T extends `${infer Name}.${string}` ? Tagged<Name>
  : T extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[T] : HTMLElement;

interface Point { x: number; y: number }
interface Size { width: number; height: number }
interface Box extends Point, Size {}
interface GraphNode extends Size { id: string; class: string; content: Child; onselect?: () => void }
interface GraphEdge { from: string; to: string; label?: string; title?: string; class?: string }
/** The bends of an edge from its source on, and where its label stands. */
interface Route { points: Point[]; label: Point }
/** The centre of each node. A layered layout also has an axis, and a route for each edge. */
interface Placement { centres: Map<string, Point>; axis?: 'x' | 'y'; routes?: Map<GraphEdge, Route> }

interface Selected { kind: 'agent' | 'artifact' | 'cascade' | 'rerun' | 'run' | 'type'; id: string }
/** Changes to the parameters of the address, and to its `view`. An empty value removes one. */
type Place = Record<string, string>;
type WiredType = Pick<ArtifactType, 'name' | 'is_output'>;
interface View {
  element: HTMLElement;
  draw(): void;
  /** Fetches what `draw` shows. It is called again when that or the address may have changed. */
  load?(): unknown;
  graph?: import('./graph/canvas.js').Graph;
  /** For `j` and `k`. By default they step through the links in the view's first `steadyList`. */
  step?(by: 1 | -1): void;
  /** For `Esc`. By default it goes back to the overview. */
  leave?(): void;
}
/** A control for one value. `read` gives `undefined` for a value that is left out. */
interface Field { element: HTMLElement; read(path: string): unknown }

interface JSON { rawJSON(text: string): unknown }
