// The column at the right, which tells all about what is selected.

import { h, patch } from '../dom.js';
import { shortId } from '../format.js';
import { flock } from '../live/flock.js';
import { Resource, changes } from '../live/resource.js';
import { place, select } from '../live/selection.js';
import { iconButton, problem } from '../widgets.js';
import { agentPanel, typePanel } from './agent.js';
import { artifactPanel } from './artifact.js';
import { cascadePanel } from './cascade.js';
import { overviewPanel } from './overview.js';

const PANELS = { agent: agentPanel, type: typePanel, artifact: artifactPanel, cascade: cascadePanel };
const element = h('aside.inspector', { 'aria-label': 'Inspector' });

/** A panel fetches, and gives a function that draws, which can then also show what came by the socket. */
const panel = new Resource(() => (place.selected ? PANELS[place.selected.kind](place.selected.id) : overviewPanel()));

changes.addEventListener('select', () => panel.reset());

/** @type {View} */
export const inspector = {
  element,
  load: panel.refresh,
  draw() {
    const { selected } = place;
    const title = selected ? shortId(selected.id) : (flock.workflow ?? 'This flock');
    patch(element,
      h('header', h('div', h('small', selected?.kind ?? 'overview'), h('h2', title)),
        selected && iconButton('close', 'Back to the overview', () => select())),
      !!panel.error && problem(panel.error),
      panel.value?.());
  },
};
