# The daemon alone, for a mail server in other containers. docs/containers.md says how to build and run it.
ARG BASE=docker.io/library/python:3.15-slim

FROM $BASE AS build
COPY pyproject.toml README.md /src/
COPY config /src/config
COPY migrations /src/migrations
COPY nbfilterd /src/nbfilterd
COPY systemd /src/systemd
RUN python3 -m venv /opt/nbfilterd && /opt/nbfilterd/bin/pip install --no-cache-dir --prefer-binary '/src[postgresql]'

FROM $BASE
COPY --from=build /opt/nbfilterd /opt/nbfilterd
# 5000 is the usual owner of Maildirs.
RUN useradd --uid 5000 --user-group --home-dir /var/lib/nbfilterd --no-create-home nbfilterd \
    && install -d -m 700 -o nbfilterd -g nbfilterd /var/lib/nbfilterd \
    && ln -s /opt/nbfilterd/bin/nbfilterd /usr/local/bin/
# With the config named, a forgotten mount is an error, and not a daemon that nobody can reach.
ENV NBFILTERD_CONFIG=/etc/nbfilterd/config.toml XDG_STATE_HOME=/var/lib
USER 5000:5000
VOLUME /var/lib/nbfilterd
ENTRYPOINT ["nbfilterd"]
CMD ["serve"]
