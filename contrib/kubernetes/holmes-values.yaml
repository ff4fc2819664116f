# Values for HolmesGPT's chart: see docs/kubernetes.md.
resources:
  requests:
    memory: 2048Mi
  limits:
    memory: 2048Mi
initContainers:
  - name: memcap
    image: memcap:local
    args: [shim, install, --dir, /opt/memcap, --for, holmes]
    volumeMounts:
      - {name: memcap, mountPath: /opt/memcap}
additionalVolumes:
  - {name: memcap, emptyDir: {}}
additionalVolumeMounts:
  - {name: memcap, mountPath: /opt/memcap, readOnly: true}
additionalEnvVars:
  # A share of the container's limit, so the two stay in step.
  - {name: MEMCAP_MEMORY, value: "50%"}
  - {name: MEMCAP_FALLBACK, value: watch}
  # Moves HolmesGPT's own ulimit out of the way.
  - {name: TOOL_MEMORY_LIMIT_MB, value: "1048576"}
  - {name: BASH_ENV, value: /opt/memcap/bash-env}
  # A pod can't extend its image's PATH, so this repeats it.
  - {name: PATH, value: "/opt/memcap:/venv/bin:/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"}
