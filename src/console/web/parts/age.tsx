import { useEffect, useState } from 'react';

const MINUTE = 60_000;
const UNITS = [
  ['day', 1440 * MINUTE],
  ['hour', 60 * MINUTE],
  ['minute', MINUTE],
] as const;
const relative = new Intl.RelativeTimeFormat('en');

export function Age({ of }: { of: string | undefined }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), MINUTE);
    return () => clearInterval(timer);
  }, []);
  if (!of) return null;
  const elapsed = now - Date.parse(of);
  const unit = UNITS.find(([, length]) => elapsed >= length);
  return (
    <time dateTime={of} title={new Date(of).toLocaleString()}>
      {unit ? relative.format(-Math.floor(elapsed / unit[1]), unit[0]) : 'just now'}
    </time>
  );
}
