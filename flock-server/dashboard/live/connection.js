// Stays connected to the flock's events.

import { token } from '../api.js';

/** @param {(event: FlockEvent) => void} hear @returns {Promise<unknown>} Settles when the socket closes. */
function listen(hear) {
  const url = new URL('ws', document.baseURI);
  url.protocol = url.protocol.replace('http', 'ws');
  const bearer = btoa(token()).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
  const socket = new WebSocket(url, bearer ? ['flock', `bearer.${bearer}`] : ['flock']);
  socket.onmessage = ({ data }) => hear(JSON.parse(data));
  return new Promise((resolve) => (socket.onclose = resolve));
}

/**
 * @param {() => Promise<void>} prepare Runs before each attempt. A socket cannot tell why it was refused; this can.
 * @param {(event: FlockEvent) => void} hear
 * @param {(error: unknown) => void} lost
 * @returns {Promise<never>}
 */
export async function stayConnected(prepare, hear, lost) {
  for (let pause = 250; ; pause = Math.min(2 * pause, 5000)) {
    try {
      await prepare();
      await listen((event) => {
        pause = 250;
        hear(event);
      });
      lost(new Error('The connection was lost.'));
    } catch (error) {
      lost(error);
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
