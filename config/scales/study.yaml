# Enough test jets to measure 1/JSD50 = 1,000, with scans that a workstation can train.
tasks:
  w:
    sizes:
      train: {signal: 100000, background: 110000}
      val: {signal: 20000, background: 60000}
      test: {signal: 40000, background: 300000}
    events_per_shard: 20000
    pileup_events: 40000
  top:
    sizes:
      train: {signal: 20000, background: 20000}
      val: {signal: 5000, background: 10000}
      test: {signal: 10000, background: 40000}
    events_per_shard: 20000
    pileup_events: 40000

taggers:
  bdt: {trees: 500}
  dnn: {epochs: 200, batch_size: 2048, learning_rate: 1.0e-4}
  cnn: {epochs: 10, batch_size: 1024, learning_rate: 1.0e-3, decay: 0.85}
  dnn_mass: {epochs: 40, batch_size: 1024, learning_rate: 4.0e-3, decay: 0.88}
  particles: &particles {epochs: 20, batch_size: 512, learning_rate: 4.0e-3, decay: 0.83}
  particles_p4: *particles

scans:
  w:
    tau21: {none: {}, ddt: {}}
    d2: {none: {}, knn: {}}
    bdt:
      none: {}
      uboost: {strengths: [0.01, 0.1, 0.3, 1, 3]}
    dnn:
      none: {}
      planing: {}
      adversary:
        strengths: [3, 10, 30, 100, 300]
        seeds: 3
        options:
          batch_size: 2048
          classifier: {epochs: 30, learning_rate: 3.0e-3, decay: 0.92}
          adversary: {epochs: 10, learning_rate: 0.01, decay: 0.9}
          joint:
            epochs: 40
            learning_rate: 3.0e-5
            decay: 0.95
            adversary_learning_rate: 3.0e-3
            adversary_decay: 0.97
      disco: {strengths: [0, 10, 30, 60, 100, 180, 220, 260, 300, 400], seeds: 3}
    cnn:
      none: {}
      planing: {}
      adversary: &cnn_adversary
        strengths: [3, 10, 100]
        options:
          batch_size: 512
          classifier: {epochs: 5, learning_rate: 1.0e-3, decay: 0.85}
          adversary: {epochs: 5, learning_rate: 0.01, decay: 0.9}
          joint:
            epochs: 5
            learning_rate: 3.0e-5
            decay: 0.85
            adversary_learning_rate: 3.0e-3
            adversary_decay: 0.95
      disco: {strengths: [6, 18, 50, 150], options: {warm_up: 2}}
    dnn_mass: {quantile: {}}
    particles:
      none: {}
      disco:
        strengths: [200, 1000]
        pretrained: true
        tagger: {epochs: 4, batch_size: 2048, learning_rate: 2.0e-3, decay: 0.5}
        options: {unbiased: true}
      quantile: {pretrained: true}
    particles_p4: {quantile: {}}
  top:
    cnn:
      none: {}
      adversary: *cnn_adversary
      disco: {strengths: [1, 3, 10, 50], options: {warm_up: 2}}
