import { useState } from 'react';
import { Header } from './header.tsx';
import { PageHead } from './parts/page.tsx';
import { Notice } from './parts/states.tsx';
import { takeTokenFrom } from './token.ts';

/** Asks for the token without changing the address, so that a shared link still leads to its page. */
export function Locked() {
  const [isRefused, setRefused] = useState(false);
  return (
    <>
      <Header />
      <main id="main" className="narrow">
        <PageHead title="Open your own console">
          The console acts with your Kubernetes credentials, so each run has a token of its own. Run{' '}
          <code>steward console</code>, and open or paste the address that it prints.
        </PageHead>
        <form
          className="panel stack"
          action={(form) => setRefused(!takeTokenFrom(form.get('address') as string))}
        >
          <label className="field">
            Address
            <input name="address" autoComplete="off" placeholder={`${location.origin}/#token=…`} required />
          </label>
          {isRefused && <Notice tone="bad">That address has no token. It ends in #token=…</Notice>}
          <div className="row end">
            <button className="primary">Continue</button>
          </div>
        </form>
      </main>
    </>
  );
}
