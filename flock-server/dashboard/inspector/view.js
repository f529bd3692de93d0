// The column at the right, which tells all about what is selected.

import { h, patch } from '../dom.js';
import { shortId } from '../format.js';
import { go, param } from '../live/address.js';
import { flock } from '../live/flock.js';
import { Resource } from '../live/resource.js';
import { select, selected } from '../live/selection.js';
import { fetchProblem } from '../views/marks.js';
import { iconButton } from '../widgets.js';
import { agentPanel, typePanel } from './agent.js';
import { artifactPanel } from './artifact.js';
import { cascadePanel } from './cascade.js';
import { overviewPanel } from './overview.js';
import { rerunPanel } from './rerun.js';
import { runPanel } from './run.js';

const PANELS = {
  agent: agentPanel, type: typePanel, artifact: artifactPanel, cascade: cascadePanel, run: runPanel, rerun: rerunPanel,
};
const element = h('aside.inspector', { 'aria-label': 'Inspector' });

/** A panel fetches, and gives a function that draws, which can then also show what came by the socket. */
const panel = new Resource(() => {
  const it = selected();
  return it ? PANELS[it.kind](it.id) : overviewPanel();
}, { about: () => param('selected') });

/** @type {View} */
export const inspector = {
  element,
  load: () => panel.refresh(),
  draw() {
    const it = selected();
    const title = it ? shortId(it.id) : (flock.workflow ?? 'This flock');
    const width = param('wide')
      ? iconButton('narrow', 'Narrow the panel', () => go({ wide: '' }))
      : iconButton('widen', 'Widen the panel', () => go({ wide: '1' }));
    patch(element,
      h('header', h('div', h('small', it?.kind ?? 'overview'), h('h2', title)),
        width, it && iconButton('close', 'Back to the overview', () => select())),
      fetchProblem(panel),
      h('div.panel', { 'data-key': panel.subject }, panel.value?.()));
  },
};
