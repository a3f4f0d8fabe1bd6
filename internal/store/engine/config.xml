<!-- Written by tooltrail at each start of the engine. Edits are lost. -->
<clickhouse>
  <listen_host>127.0.0.1</listen_host>
  <tcp_port>{{.Port}}</tcp_port>
  <listen_reuse_port>1</listen_reuse_port>
  <users_config>users.xml</users_config>
  <timezone>UTC</timezone>
  <shutdown_wait_unfinished>0</shutdown_wait_unfinished>
  <logger><level>none</level></logger>
  <access_control_improvements>
    <select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
    <select_from_information_schema_requires_grant>true</select_from_information_schema_requires_grant>
    <table_engines_require_grant>true</table_engines_require_grant>
  </access_control_improvements>

  <max_server_memory_usage>{{.Memory}}</max_server_memory_usage>
  <!-- The cgroup may be a whole login session, whose other programs must not count against the limit. -->
  <memory_worker_use_cgroup>0</memory_worker_use_cgroup>
  <memory_worker_period_ms>500</memory_worker_period_ms>
  <!-- Freed pages count against the limit until they are given back. -->
  <memory_worker_purge_dirty_pages_threshold_ratio>0.05</memory_worker_purge_dirty_pages_threshold_ratio>
  <merges_mutations_memory_usage_soft_limit>{{.Share 4}}</merges_mutations_memory_usage_soft_limit>
  <mark_cache_size>{{.Share 32}}</mark_cache_size>
  <index_mark_cache_size>{{.Share 64}}</index_mark_cache_size>
  <primary_index_cache_size>{{.Share 64}}</primary_index_cache_size>
  <query_condition_cache_size>{{.Share 128}}</query_condition_cache_size>
  <text_index_tokens_cache_size>{{.Share 128}}</text_index_tokens_cache_size>
  <text_index_header_cache_size>{{.Share 128}}</text_index_header_cache_size>
  <text_index_postings_cache_size>{{.Share 128}}</text_index_postings_cache_size>
  <compiled_expression_cache_size>{{.Share 128}}</compiled_expression_cache_size>
  <uncompressed_cache_size>0</uncompressed_cache_size>
  <index_uncompressed_cache_size>0</index_uncompressed_cache_size>
  <mmap_cache_size>0</mmap_cache_size>

  <background_pool_size>2</background_pool_size>
  <background_merges_mutations_concurrency_ratio>2</background_merges_mutations_concurrency_ratio>
  <background_schedule_pool_size>4</background_schedule_pool_size>
  <background_common_pool_size>2</background_common_pool_size>
  <background_fetches_pool_size>1</background_fetches_pool_size>
  <background_move_pool_size>1</background_move_pool_size>
  <max_thread_pool_free_size>16</max_thread_pool_free_size>
  <database_atomic_delay_before_drop_table_sec>0</database_atomic_delay_before_drop_table_sec>

  <merge_tree>
    <!-- The defaults assume a pool of 32, and would never mutate or merge large parts here. -->
    <number_of_free_entries_in_pool_to_execute_mutation>1</number_of_free_entries_in_pool_to_execute_mutation>
    <number_of_free_entries_in_pool_to_lower_max_size_of_merge>1</number_of_free_entries_in_pool_to_lower_max_size_of_merge>
    <number_of_free_entries_in_pool_to_execute_optimize_entire_partition>1</number_of_free_entries_in_pool_to_execute_optimize_entire_partition>
    <!-- A granule is read whole, several times over. This also holds for the new parts of a table that 0.1.0 made. -->
    <index_granularity_bytes>2097152</index_granularity_bytes>
    <merge_max_block_size_bytes>{{.Share 256}}</merge_max_block_size_bytes>
    <!-- However much is damaged, the rest must open. The collector finds what is missing. -->
    <max_suspicious_broken_parts>1000000</max_suspicious_broken_parts>
    <max_suspicious_broken_parts_bytes>1125899906842624</max_suspicious_broken_parts_bytes>
    <max_postpone_time_for_failed_mutations_ms>2000</max_postpone_time_for_failed_mutations_ms>
    <!-- Totals would make each small insert several times as many files. -->
    <materialize_projections_on_insert>0</materialize_projections_on_insert>
    <materialize_projections_on_merge>1</materialize_projections_on_merge>
    <max_parts_to_merge_at_once>16</max_parts_to_merge_at_once>
    <vertical_merge_algorithm_min_rows_to_activate>1</vertical_merge_algorithm_min_rows_to_activate>
    <vertical_merge_algorithm_min_bytes_to_activate>{{.Share 32}}</vertical_merge_algorithm_min_bytes_to_activate>
    <min_columns_to_activate_adaptive_write_buffer>1</min_columns_to_activate_adaptive_write_buffer>
    <max_bytes_to_merge_at_max_space_in_pool>4294967296</max_bytes_to_merge_at_max_space_in_pool>
    <!-- A replaced part may hold erased content, so it goes at once; its successor is on disk first. -->
    <fsync_after_insert>1</fsync_after_insert>
    <fsync_part_directory>1</fsync_part_directory>
    <min_rows_to_fsync_after_merge>1</min_rows_to_fsync_after_merge>
    <old_parts_lifetime>1</old_parts_lifetime>
    <cleanup_delay_period>1</cleanup_delay_period>
    <max_cleanup_delay_period>5</max_cleanup_delay_period>
    <cleanup_delay_period_random_add>0</cleanup_delay_period_random_add>
  </merge_tree>
  {{.ExtraConfig}}
</clickhouse>
