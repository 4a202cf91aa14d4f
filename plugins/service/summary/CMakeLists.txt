add_library(orlop_summary STATIC freshness.c model.c rates.c render_json.c render_metrics.c
            snapshot.c)
target_link_libraries(orlop_summary PUBLIC orlop_support)
orlop_add_plugin(summary DECLARES SOURCES command_stats.c command_top.c pod_claims.c sampler.c summary.c
                 LIBRARIES orlop_summary orlop_cli_support)
