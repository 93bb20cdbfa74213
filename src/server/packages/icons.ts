import type { Icon } from '../../browse/model.ts';
import { type Reply, tagged } from './reply.ts';

const PLACEHOLDER =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 48 48" fill="none" stroke="#8a8d90" stroke-width="2" ' +
  'stroke-linejoin="round"><path d="M24 5l17 9v20l-17 9-17-9V14zM7 14l17 9 17-9M24 23v20"/></svg>';

/** An SVG that is opened by itself, as through `kubectl proxy`, is a page with the API server's origin. */
const INERT = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; sandbox";

export function iconReply(icon: Icon | undefined): Reply {
  return tagged(icon ? Buffer.from(icon.base64, 'base64') : PLACEHOLDER, {
    'content-type': icon?.mediaType ?? 'image/svg+xml',
    'content-security-policy': INERT,
  });
}
