import { useEffect, useRef, useState } from 'react';
import { useCall } from '../api.ts';

const TINTS = 6;

interface PackageIconProps {
  name: string;
  namespace: string;
  catalog?: string;
  hasIcon?: boolean;
  size?: 'small' | 'large';
}

/** The icon is fetched once it is near the screen. As an `img`, an SVG runs no script and loads nothing. */
export function PackageIcon({ name, namespace, catalog, hasIcon = true, size }: PackageIconProps) {
  const [frame, isNear] = useNearness();
  const [isBroken, setBroken] = useState(false);
  const { data: icon } = useCall(
    'icon',
    { namespace, name, catalog },
    { enabled: hasIcon && isNear, staleTime: Infinity },
  );
  const isShown = icon && !isBroken;
  const tint = name.split('').reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % TINTS;
  return (
    <span ref={frame} className={`icon ${size ?? ''} ${isShown ? '' : `tint-${tint}`}`} aria-hidden="true">
      {isShown ? (
        <img alt="" src={`data:${icon.mediaType};base64,${icon.base64}`} onError={() => setBroken(true)} />
      ) : (
        name.charAt(0)
      )}
    </span>
  );
}

function useNearness() {
  const element = useRef<HTMLSpanElement>(null);
  const [isNear, setNear] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => entries.some(({ isIntersecting }) => isIntersecting) && setNear(true),
      { rootMargin: '300px' },
    );
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return [element, isNear] as const;
}
