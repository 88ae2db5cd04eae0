# From the repository's root: docker build -f deploy/Dockerfile -t varve .

FROM node:24-bookworm-slim AS build
WORKDIR /src
COPY . .
RUN npm ci && npm pack --pack-destination /tmp

# What a user would install, with the dependencies of the lock file.
WORKDIR /opt/varve
RUN tar -xzf /tmp/varve-*.tgz --strip-components=1 \
    && cp /src/package-lock.json . \
    && npm ci --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
COPY --from=build /opt/varve /opt/varve
RUN chmod +x /opt/varve/bin/varve.js && ln -s /opt/varve/bin/varve.js /usr/local/bin/varve

# The image's `node` user. Kubernetes can check runAsNonRoot only against a number.
USER 1000:1000
WORKDIR /home/node
ENV VARVE_HTTP_HOST=0.0.0.0 VARVE_HTTP_PORT=9464
EXPOSE 9464
ENTRYPOINT ["varve"]
CMD ["run", "/etc/varve/pipeline.yaml"]
