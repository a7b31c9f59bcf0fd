# One group, so that each rule sees what those above it have just recorded.
groups:
  - name: pcrl
    rules:
      # 1 in training, 0 once finished. The learner knows best, and the shards speak for one that
      # is gone. A shard that was cut off may have missed the end, so one witness of it is enough.
      - record: run:pcrl_training:reported
        expr: |
          max by (run) (pcrl_learner_training)
          or max by (run) (pcrl_replay_run_finished == 1) * 0
          or max by (run) (pcrl_replay_run_open == 1)
      # Every alert needs this. It outlasts the reports, for when one crash takes all who knew.
      - record: run:pcrl_live
        expr: last_over_time(run:pcrl_training:reported[6h]) == 1

      - record: run:pcrl_updates:rate2m
        expr: sum by (run) (rate(pcrl_learner_updates_total[2m]))

      # Labelled with the learner's start, so that no run is compared with the one before it.
      - record: start:pcrl_learner
        expr: |
          count_values by (run, instance) (
            "start", process_start_time_seconds and on (run, instance) pcrl_learner_training
          )
      - record: start:pcrl_loss
        expr: start:pcrl_learner * on (run, instance) group_left pcrl_learner_loss
      - record: start:pcrl_eval_return
        expr: start:pcrl_learner * on (run, instance) group_left pcrl_learner_eval_return
      - record: start:pcrl_eval_return:mean10m
        expr: avg_over_time(start:pcrl_eval_return[10m]) and start:pcrl_learner

      - alert: PcrlLearnerDown
        expr: run:pcrl_live unless on (run) pcrl_learner_training
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The learner is gone, and its run has not finished.
          action: Read the last lines of its log. Started on the same folder, it resumes.

      - alert: PcrlLearnerRestarting
        expr: |
          count by (run) (count_over_time(start:pcrl_learner[30m])) >= 5
          and on (run) run:pcrl_live
        labels: {severity: warning}
        annotations:
          summary: The learner has started five times in 30 minutes.
          action: Read the end of an earlier start's log, and check its disk and memory limit.

      # A shard holds acknowledgements back when it has batches that the learner has not taken.
      # That tells a stalled learner from missing actors, although either stops both flows.
      - alert: PcrlLearnerStalled
        expr: |
          run:pcrl_updates:rate2m == 0
          and on (run) pcrl_replay_held_acks > 0
          and on (run) run:pcrl_live
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The learner makes no updates, although replay has batches for it.
          action: Look for a traceback in its log, check its GPU and its path to replay, restart it.

      - alert: PcrlNoInserts
        expr: |
          run:pcrl_live
          and on (run) pcrl_learner_training
          unless on (run) rate(pcrl_replay_inserts_total[2m]) > 0
          unless on (run) pcrl_replay_held_acks > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No experience reaches replay.
          action: Check that actors run, and read one's log for a wrong address, key or --allow.

      - alert: PcrlShardMissing
        expr: |
          max by (run) (pcrl_learner_replay_shards - pcrl_learner_replay_shards_open) > 0
          and on (run) run:pcrl_live
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The learner cannot use {{ $value }} of its replay shards.
          action: Start the shard, or check its address, its keys and whether another run holds it.

      - alert: PcrlStaleWeights
        expr: |
          count by (run) (
            pcrl_actor_weights_version
            < on (run) group_left min by (run) (min_over_time(pcrl_learner_updates_total[5m]))
          )
          and on (run) run:pcrl_updates:rate2m > 0
          and on (run) run:pcrl_live
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the actors have weights more than 5 minutes old."
          action: Find them by pcrl_actor_weights_version, and check their path to the learner.

      # NaN fails every comparison, hence `unless`.
      - alert: PcrlBadLoss
        expr: |
          count by (run) (
            (start:pcrl_loss unless abs(start:pcrl_loss) < Inf)
            or start:pcrl_loss > 100 * (quantile_over_time(0.5, start:pcrl_loss[1h]) > 0)
          )
          and on (run) run:pcrl_live
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The loss is not finite, or 100 times its median of the last hour.
          action: Resume with a lower --learning.rate, and check the scale of the rewards.

      # Against both the best's size and the range, because a return may be negative or near 0.
      - alert: PcrlFallingReturn
        expr: |
          count by (run) (
            max_over_time(start:pcrl_eval_return:mean10m[6h]) - start:pcrl_eval_return:mean10m
            > 0.2 * abs(max_over_time(start:pcrl_eval_return:mean10m[6h]))
            > 0.2 * (
              max_over_time(start:pcrl_eval_return:mean10m[6h])
              - min_over_time(start:pcrl_eval_return:mean10m[6h])
            )
          )
          and on (run) run:pcrl_live
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The validation return has fallen a fifth below its best of the last 6 hours.
          action: best.safetensors keeps the best weights. Resume with a lower --learning.rate.

      # A restart causes a few, which leave the window before `for` has passed.
      - alert: PcrlRefusedMessages
        expr: |
          sum by (run, role) (rate({__name__=~"pcrl_.+_refused_messages_total"}[5m])) > 0
          and on (run) run:pcrl_live
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }} keeps refusing messages.
          action: Its log has the reason. Look for a peer of another version or another run.

      - alert: PcrlRefusedConnections
        expr: |
          sum by (run, role) (rate({__name__=~"pcrl_.+_refused_connections_total"}[5m])) > 0
          and on (run) run:pcrl_live
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Handshakes with the {{ $labels.role }} keep failing.
          action: Look for a peer with old keys, or a stranger who can reach the port.

      # `unless`, so that a learner that has never saved counts too.
      - alert: PcrlOldCheckpoint
        expr: |
          run:pcrl_updates:rate2m > 0
          and on (run) run:pcrl_live
          unless on (run) time() - pcrl_learner_checkpoint_timestamp_seconds < 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The learner trains, but has saved nothing for 5 minutes.
          action: Check the space and speed of the run's disk, and the learner's clock.
