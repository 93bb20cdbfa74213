import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { queries } from './api.ts';
import { App } from './app.tsx';
import { watchForTokens } from './token.ts';

watchForTokens();

createRoot(document.querySelector('#root') ?? document.body).render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>,
);
