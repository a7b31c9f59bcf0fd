apiVersion: batch/v1
kind: Job
metadata:
  name: pcrl-learner
spec:
  template:
    spec:
      initContainers:
        # torchrun turns every failure into status 1, and the Job must see bad input's 2.
        - name: check
          command: [python, -m, learner, --check]
          terminationMessagePolicy: FallbackToLogsOnError
      containers:
        - name: pcrl
          command:
            - python
            - -m
            - torch.distributed.run
            - --standalone
            - --local-addr=127.0.0.1
            - --nproc-per-node=$(PCRL_LEARNERS)
            - -m
            - learner
          env:
            - {name: PCRL_LEARNERS, value: "2"}
            # torch's ports have no authentication. These two keep the ranks' on loopback, and
            # the NetworkPolicy closes the rest.
            - {name: GLOO_SOCKET_IFNAME, value: lo}
            - {name: NCCL_SOCKET_IFNAME, value: lo}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        # NCCL needs more than a container's usual 64 MB.
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 1Gi}
