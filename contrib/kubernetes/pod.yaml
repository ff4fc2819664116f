# An agent's image gets memcap from an init container: see docs/kubernetes.md.
apiVersion: v1
kind: Pod
metadata:
  name: agent
spec:
  initContainers:
    - name: memcap
      image: memcap:local
      args: [shim, install, --dir, /opt/memcap, --for, gptme]
      volumeMounts:
        - {name: memcap, mountPath: /opt/memcap}
  containers:
    - name: agent
      image: agent:local
      resources:
        limits:
          memory: 2048Mi
      env:
        # A share of the container's limit, so the two stay in step.
        - {name: MEMCAP_MEMORY, value: "50%"}
        - {name: MEMCAP_FALLBACK, value: watch}
        # A pod can't extend its image's PATH, so this repeats it.
        - {name: PATH, value: "/opt/memcap:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
      volumeMounts:
        - {name: memcap, mountPath: /opt/memcap, readOnly: true}
  volumes:
    - {name: memcap, emptyDir: {}}
