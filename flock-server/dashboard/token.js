// The token that this tab calls the server with. Tabs of one flock share it, so that a pasted link needs no sign-in.

/** Flocks under several prefixes may share an origin. */
const KEY = `flock.token ${new URL(document.baseURI).pathname}`;
const otherTabs = new BroadcastChannel(KEY);

/** @type {'unknown' | 'accepted' | 'refused' | 'outdated'} A token is outdated if it is refused after it has worked. */
let verdict = 'unknown';

/** @returns {string} Empty for an anonymous caller. */
export function token() {
  return sessionStorage.getItem(KEY) ?? '';
}

/** @param {string} value @returns {boolean} Whether a header can carry it. */
export function isUsable(value) {
  return /^[!-~]+$/.test(value);
}

/** @param {string} text A token, or an address that ends in one. @returns {string} */
export function tokenIn(text) {
  const escaped = /#token=(.*)/.exec(text)?.[1];
  if (escaped === undefined) return text.trim();
  // Not `decodeURIComponent`, which throws on a `%` that escapes nothing.
  return escaped.trim().replaceAll(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
}

/** The window then hears `token`. @param {string} value @returns {void} */
export function signIn(value) {
  sessionStorage.setItem(KEY, value);
  verdict = 'unknown';
  dispatchEvent(new Event('token'));
}

/** After a restart with a new token, one sign-in thus serves all tabs. @param {boolean} isAccepted @returns {void} */
export function noteVerdict(isAccepted) {
  const last = verdict;
  verdict = isAccepted ? 'accepted' : last === 'accepted' || last === 'outdated' ? 'outdated' : 'refused';
  if (token() && verdict !== last) otherTabs.postMessage(isAccepted ? { offers: token() } : { asks: true });
}

/** Reloads, so that nothing of the last caller stays on the page. @returns {void} */
export function signOut() {
  otherTabs.postMessage({ signedOut: token() });
  sessionStorage.setItem(KEY, '');
  location.reload();
}

/** Moves a token out of the address bar, where others could read it. @param {string} place @returns {void} */
function takeFromAddress(place) {
  if (!location.hash.startsWith('#token=')) return;
  const given = tokenIn(location.hash);
  history.replaceState(null, '', location.href.split('#')[0] + place);
  signIn(given);
}

/** @param {MessageEvent<{ asks?: true, offers?: string, signedOut?: string }>} message @returns {void} */
function hearOtherTab({ data: { asks, offers, signedOut } }) {
  if (asks && token() && verdict === 'accepted') otherTabs.postMessage({ offers: token() });
  const needsOne = sessionStorage.getItem(KEY) === null || (token() && verdict === 'outdated');
  if (offers && offers !== token() && needsOne) signIn(offers);
  if (signedOut && signedOut === token()) signOut();
}

takeFromAddress('');
addEventListener('hashchange', ({ oldURL, newURL }) => newURL === location.href && takeFromAddress(new URL(oldURL).hash));
otherTabs.onmessage = hearOtherTab;
if (sessionStorage.getItem(KEY) === null) otherTabs.postMessage({ asks: true });
