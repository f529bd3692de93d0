// Stays connected to the flock's events, and notices a server that has stopped answering.

import { get } from '../api.js';
import { token } from '../token.js';

/** A socket stays open to a process that is frozen, or beyond a dead link, so only a reply proves that it lives. */
const [CHECK_EVERY_MS, CHECK_PATIENCE_MS] = [2000, 4000];

/** @param {number} ms @returns {Promise<void>} It ends early when the user signs in. */
function pause(ms) {
  return new Promise((resolve) => {
    const end = () => {
      removeEventListener('token', end);
      resolve();
    };
    addEventListener('token', end);
    setTimeout(end, ms);
  });
}

/** @returns {Promise<Me>} */
function whoAmI() {
  return get('me', {}, CHECK_PATIENCE_MS);
}

/** @param {(event: FlockEvent) => void} hear @returns {Promise<never>} Fails when the connection is lost. */
async function listen(hear) {
  const [url, used] = [new URL('ws?preview=true', document.baseURI), token()];
  url.protocol = url.protocol.replace('http', 'ws');
  const bearer = btoa(used).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
  const socket = new WebSocket(url, bearer ? ['flock', `bearer.${bearer}`] : ['flock']);
  socket.onmessage = ({ data }) => hear(JSON.parse(data));
  const check = async () => {
    while (socket.readyState <= WebSocket.OPEN && token() === used) await whoAmI().then(() => pause(CHECK_EVERY_MS));
  };
  try {
    await Promise.race([check(), new Promise((resolve) => (socket.onclose = resolve))]);
    throw new Error('The connection was lost.');
  } finally {
    socket.onmessage = null;
    socket.close();
  }
}

/**
 * @param {(me: Me) => Promise<void>} prepare Runs before each socket is opened.
 * @param {(event: FlockEvent) => void} hear
 * @param {(error: unknown) => void} lost
 * @returns {Promise<never>}
 */
export async function stayConnected(prepare, hear, lost) {
  for (let wait = 250; ; wait = Math.min(2 * wait, 3000)) {
    const used = token();
    try {
      // A socket cannot tell why it was refused, and this can.
      await prepare(await whoAmI());
      await listen((event) => {
        wait = 250;
        hear(event);
      });
    } catch (error) {
      if (token() !== used) continue;
      lost(error);
    }
    await pause(wait);
  }
}
