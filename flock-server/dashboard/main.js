// Puts the dashboard together, and draws it whenever something has changed.

import { Refusal, token } from './api.js';
import { h, patch } from './dom.js';
import { count, reason } from './format.js';
import { openPublish } from './forms/publish.js';
import { inspector } from './inspector/view.js';
import { activity, flock, follow, summary } from './live/flock.js';
import { paced } from './live/pace.js';
import { changes } from './live/resource.js';
import { goTo, place } from './live/selection.js';
import { askForToken, brand, callerButton, preparePage, themeButton } from './masthead.js';
import { pressKey, showShortcuts } from './shortcuts.js';
import { traceView } from './traces/view.js';
import { agentView } from './views/agents.js';
import { blackboardView } from './views/blackboard.js';
import { drawFilters, filterBar, isFiltered } from './views/filters.js';
import { badge, button, empty, iconButton } from './widgets.js';

/** @type {Record<string, View>} */
const VIEWS = { agents: agentView, blackboard: blackboardView, traces: traceView };
const [masthead, banner, stage, main] = [h('header.masthead'), h('div'), h('div.stage'), h('main')];

/** @returns {Child} What keeps the page from showing the truth. */
function trouble() {
  const { error, me } = flock;
  if (error instanceof Refusal && error.status === 401) {
    const why = token() ? 'The server does not accept your token.' : 'It shows nothing to anonymous callers.';
    return empty('This flock needs a token', why, button('Enter a token', askForToken, 'primary'));
  }
  if (!me) return error ? empty('The flock cannot be reached', `${reason(error)} Trying again…`) : empty('Connecting…');
  const failure = activity.error ?? summary.error;
  const text = error ? `${reason(error)} What you see may be out of date. Reconnecting…`
    : failure ? reason(failure)
    : token() && !me.name && 'The server does not know your token, so you see only what is public.';
  return text && h('p.banner', { role: 'alert' }, text);
}

/** @returns {void} */
function drawMasthead() {
  const tabs = Object.keys(VIEWS).map((name) =>
    h('button', { 'aria-current': name === place.view && 'page', onclick: () => goTo(name) },
      name[0].toUpperCase() + name.slice(1)));
  patch(masthead, brand(flock.workflow), h('nav.tabs', tabs),
    flock.isLive ? badge('Live', 'good pulse') : badge('Offline', 'bad pulse'),
    h('a.quiet', { href: 'docs' }, 'API'), callerButton(flock.me), themeButton(),
    iconButton('help', 'Keyboard shortcuts', showShortcuts), button('Publish', () => openPublish(), 'primary'));
}

/** @returns {void} */
function draw() {
  const view = VIEWS[place.view];
  drawMasthead();
  patch(banner, trouble());
  main.hidden = !flock.me;
  filterBar.hidden = inspector.element.hidden = view === traceView;
  if (stage.firstChild !== view.element) stage.replaceChildren(view.element);
  view.draw();
  if (view === traceView) return;
  inspector.draw();
  // A store may hold types and producers that this flock does not have.
  const { total, by_type = {}, by_producer = {} } = summary.value ?? {};
  drawFilters(
    [...flock.types.keys(), ...Object.keys(by_type)],
    ['external', ...flock.agents.map((it) => it.name), ...flock.innerAgents.keys(), ...Object.keys(by_producer)],
    total === undefined ? '' : count(total, isFiltered() ? 'matching artifact' : 'artifact'),
  );
}

/** @returns {void} */
function load() {
  VIEWS[place.view].load?.();
  if (place.view !== 'traces') inspector.load?.();
}

preparePage();
place.view = Object.keys(VIEWS).find((name) => `#${name}` === location.hash) ?? place.view;
main.append(h('div.workspace', filterBar, stage), inspector.element);
document.body.append(masthead, banner, main);
changes.addEventListener('change', paced(draw, 80));
changes.addEventListener('view', load);
changes.addEventListener('filter', () => summary.reload());
addEventListener('keydown', (event) => pressKey(event, VIEWS[place.view]));
draw();
follow(load);
