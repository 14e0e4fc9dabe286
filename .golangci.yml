version: "2"
run:
  allow-parallel-runners: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [depguard, errorlint, misspell, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    staticcheck:
      checks: [all]
    depguard:
      # Imports point one way: streams, then filters and the transports, then jobs.
      rules:
        streams:
          files: ["${base-path}/streams/**"]
          deny:
            - {pkg: github.com/watershed-hpc/watershed/filters, desc: streams is the ground}
            - {pkg: github.com/watershed-hpc/watershed/jobs, desc: streams is the ground}
            - {pkg: github.com/watershed-hpc/watershed/mpi, desc: streams is the ground}
            - {pkg: github.com/watershed-hpc/watershed/shm, desc: streams is the ground}
            - {pkg: github.com/watershed-hpc/watershed/tcp, desc: streams is the ground}
            - {pkg: github.com/watershed-hpc/watershed/slurm, desc: streams is the ground}
        filters:
          files: ["${base-path}/filters/**"]
          deny:
            - {pkg: github.com/watershed-hpc/watershed/jobs, desc: filters stand on streams alone}
            - {pkg: github.com/watershed-hpc/watershed/mpi, desc: filters stand on streams alone}
            - {pkg: github.com/watershed-hpc/watershed/shm, desc: filters stand on streams alone}
            - {pkg: github.com/watershed-hpc/watershed/tcp, desc: filters stand on streams alone}
            - {pkg: github.com/watershed-hpc/watershed/slurm, desc: filters stand on streams alone}
        transports:
          files: ["${base-path}/mpi/**", "${base-path}/shm/**", "${base-path}/tcp/**", "!$test"]
          deny:
            - {pkg: github.com/watershed-hpc/watershed/filters, desc: a transport stands on streams alone}
            - {pkg: github.com/watershed-hpc/watershed/jobs, desc: a transport stands on streams alone}
            - {pkg: github.com/watershed-hpc/watershed/mpi, desc: a transport stands on streams alone}
            - {pkg: github.com/watershed-hpc/watershed/shm, desc: a transport stands on streams alone}
            - {pkg: github.com/watershed-hpc/watershed/tcp, desc: a transport stands on streams alone}
        exchange:
          files: ["${base-path}/jobs/internal/exchange/**", "${base-path}/jobs/internal/control/**"]
          deny:
            - {pkg: github.com/watershed-hpc/watershed/filters, desc: exchange and control know nothing of filters}
            - {pkg: github.com/watershed-hpc/watershed/jobs/internal/topology, desc: exchange and control know nothing of filters}
        run:
          files: ["${base-path}/jobs/internal/run/**"]
          deny:
            - {pkg: github.com/watershed-hpc/watershed/jobs/internal/topology, desc: run knows nothing of topology}
            - {pkg: github.com/watershed-hpc/watershed/jobs/internal/plan, desc: run knows nothing of topology}
        outside:
          files: ["${base-path}/cmd/**", "${base-path}/examples/**"]
          deny:
            - {pkg: github.com/watershed-hpc/watershed/jobs/internal, desc: cmd and examples see only public packages}
