// Shows a reply as it arrives, since a stream may have no end.

import { parse } from '../api.js';
import { h } from '../dom.js';
import { badge, button, download, json, problem } from '../widgets.js';

const MAX_CHARACTERS = 200_000;

/** @param {Response} reply @param {AbortSignal} unwanted @returns {HTMLElement} It goes on to fill itself. */
function streamed(reply, unwanted) {
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  let ending = 'The reply has ended.';
  /** @param {string} why */
  const stop = (why) => {
    ending = why;
    reader?.cancel().catch(() => {});
  };
  const [text, state] = [h('pre.json'), h('div', button('Stop', () => stop('Stopped.'), 'small'))];
  const follow = async () => {
    let room = MAX_CHARACTERS;
    for (let piece = await reader?.read(); piece?.value !== undefined; piece = await reader?.read()) {
      text.append(piece.value.slice(0, room));
      room -= piece.value.length;
      if (room < 0) stop('Only the start of the reply is shown.');
    }
    return h('small', ending);
  };
  if (unwanted.aborted) stop('Stopped.');
  unwanted.addEventListener('abort', () => stop('Stopped.'));
  follow().catch(() => problem('The connection was lost.')).then((it) => state.replaceChildren(it));
  return h('div.stream', text, state);
}

/** @param {Response} reply @param {AbortSignal} unwanted Ends a stream. @returns {Promise<Child>} */
export async function shown(reply, unwanted) {
  const [type, status] = [reply.headers.get('content-type'), h('div', badge(reply.status, reply.ok ? 'good' : 'bad'))];
  if (type === 'application/json') return [status, json(parse(await reply.text()))];
  if (!type?.startsWith('image/')) return [status, streamed(reply, unwanted)];
  const image = await reply.blob();
  return [status, button(`Download the ${type}`, () => download('image', image), 'link')];
}
