# dist/ is plain JavaScript with its dependencies bundled, so one build serves every architecture.
FROM --platform=$BUILDPLATFORM node:24-alpine AS build
WORKDIR /src
COPY . .
RUN npm run prepare

FROM node:24-alpine
COPY --from=build /src/package.json /opt/steward/package.json
COPY --from=build /src/dist /opt/steward/dist
# A number, since only by that can the kubelet tell that it is not root.
USER 65532:65532
ENTRYPOINT ["node", "/opt/steward/dist/main.js"]
CMD ["run", "--listen=:8081"]
