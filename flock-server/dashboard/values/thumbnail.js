// The small picture of an artifact that has an image. An `img` cannot send the token, so it is fetched here.

import { accepted, apiUrl, send } from '../api.js';
import { h, kept } from '../dom.js';
import { reason } from '../format.js';

const MAX_KEPT = 1000;
/** @type {Map<string, Promise<string>>} Object URLs, oldest first. */
const known = new Map();
/** @type {Promise<unknown>} One at a time, since a browser has few connections to a server, and the page needs some. */
let queue = Promise.resolve();

/** @param {string} id @returns {Promise<string>} */
function urlOf(id) {
  const fetchIt = async () => {
    const reply = await accepted(await send(apiUrl(['artifacts', id, 'thumbnail'])));
    return URL.createObjectURL(await reply.blob());
  };
  const url = known.get(id) ?? queue.then(fetchIt);
  if (!known.has(id)) queue = url.catch(() => known.delete(id));
  known.set(id, url);
  for (const [oldest, its] of known) {
    if (known.size <= MAX_KEPT) break;
    known.delete(oldest);
    its.then(URL.revokeObjectURL, () => {});
  }
  return url;
}

/** @param {Artifact} artifact @returns {Child} Nothing, unless it has an image. */
export function thumbnail({ id, preview }) {
  return !!preview?.images && kept(`thumbnail ${id}`, () => {
    const image = h('img.thumbnail', { alt: '' });
    const sight = new IntersectionObserver((entries) => {
      if (!entries.some((it) => it.isIntersecting)) return;
      sight.disconnect();
      urlOf(id).then((url) => (image.src = url), (error) => (image.title = reason(error)));
    });
    sight.observe(image);
    return image;
  });
}
