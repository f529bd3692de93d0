// Puts the dashboard together, and draws it whenever something has changed.

import { isRefusal } from './api.js';
import { h, kept, patch } from './dom.js';
import { reason } from './format.js';
import { openPublish } from './forms/publish.js';
import { inboxSize } from './inbox/items.js';
import { inboxView } from './inbox/view.js';
import { inspector } from './inspector/view.js';
import { addressWith, param } from './live/address.js';
import { activity, flock, follow } from './live/flock.js';
import { paced } from './live/pace.js';
import { changes } from './live/resource.js';
import { hasInspector, placeOfView } from './live/selection.js';
import { applyTheme, brand, caller, signInPrompt, themeButton } from './masthead.js';
import { pressKey, showShortcuts } from './shortcuts.js';
import { keepPointedRowInPlace } from './steady.js';
import { token } from './token.js';
import { traceView } from './traces/view.js';
import { agentView } from './views/agents.js';
import { filterBar, loadFilters } from './views/artifact-filters.js';
import { blackboardView } from './views/blackboard.js';
import { badge, button, empty, iconButton } from './widgets.js';

const VIEWS = new Map([
  ['agents', agentView], ['blackboard', blackboardView], ['traces', traceView], ['inbox', inboxView],
]);
const [masthead, banner, filters, stage] = [h('header.masthead'), h('div'), h('div'), h('div.stage')];
const main = h('main', h('div.workspace', filters, stage), inspector.element);

/** @returns {View} */
function currentView() {
  return VIEWS.get(param('view')) ?? agentView;
}

/** @returns {boolean} */
function isRefused() {
  return isRefusal(flock.error, 401);
}

/** @returns {Child} What keeps the page from showing the truth. */
function trouble() {
  const { error, me } = flock;
  if (isRefused()) return kept(`sign in ${!!token()}`, signInPrompt);
  if (!me && !error) return empty('Connecting…');
  if (!me) return empty('The flock cannot be reached', `${reason(error)} Trying again…`);
  const cause = error ?? activity.error;
  return !!cause && h('p.banner', { role: 'alert' }, `${reason(cause)} What you see may be out of date. Reconnecting…`);
}

/** @returns {void} */
function drawMasthead() {
  const tabs = [...VIEWS].map(([view, it]) =>
    h('a', { href: addressWith(placeOfView(view)), 'aria-current': it === currentView() && 'page' },
      view[0].toUpperCase() + view.slice(1)));
  const isLive = flock.isConnected && !activity.error;
  patch(masthead, brand(flock.workflow),
    h('nav.tabs', tabs,
      !isRefused() && inboxSize.value && h('span.badge.warn', { title: 'In the inbox' }, inboxSize.value)),
    isLive ? badge('Live', 'good pulse') : badge('Offline', 'bad pulse'),
    h('a.quiet', { href: 'docs' }, 'API'), caller(isRefused() ? undefined : flock.me), themeButton(),
    iconButton('help', 'Keyboard shortcuts', showShortcuts),
    !main.hidden && button('Publish', () => openPublish(), 'primary'));
}

/** @returns {void} */
function draw() {
  const view = currentView();
  main.hidden = !flock.me || isRefused();
  drawMasthead();
  patch(banner, trouble());
  if (isRefused()) document.querySelectorAll('dialog').forEach((it) => it.close());
  if (main.hidden) return;
  inspector.element.hidden = !hasInspector();
  main.classList.toggle('wide', hasInspector() && !!param('wide'));
  patch(filters, hasInspector() && filterBar());
  if (stage.firstChild !== view.element) stage.replaceChildren(view.element);
  view.draw();
  if (hasInspector()) inspector.draw();
}

/** @returns {void} */
function load() {
  if (!flock.me) return;
  inboxSize.refresh();
  currentView().load?.();
  if (!hasInspector()) return;
  loadFilters();
  inspector.load?.();
}

applyTheme();
document.body.append(masthead, banner, main);
changes.addEventListener('change', paced(() => keepPointedRowInPlace(draw), 80));
// At once, since each link holds the whole address.
changes.addEventListener('address', () => {
  load();
  queueMicrotask(draw);
});
addEventListener('keydown', (event) => pressKey(event, currentView()));
draw();
follow(load);
