<!-- Written by tooltrail at each start of the engine. Edits are lost. -->
<clickhouse>
  <profiles>
    <default>
      <max_bytes_before_external_group_by>{{.Share 5}}</max_bytes_before_external_group_by>
      <max_bytes_before_external_sort>{{.Share 8}}</max_bytes_before_external_sort>
      <!-- A merge gathers so much before it adds to a projection. -->
      <min_insert_block_size_rows>65536</min_insert_block_size_rows>
      <min_insert_block_size_bytes>{{.Share 64}}</min_insert_block_size_bytes>
      <max_threads>{{.Threads}}</max_threads>
      <!-- Each file that a query spills has a buffer, and a long history makes hundreds. -->
      <temporary_files_buffer_size>32768</temporary_files_buffer_size>
      <aggregation_memory_efficient_merge_threads>1</aggregation_memory_efficient_merge_threads>
      <!-- By default a query gets a second thread only with gigabytes to spare. -->
      <max_threads_min_free_memory_per_thread>{{.Share 8}}</max_threads_min_free_memory_per_thread>
      <!-- How long an idle connection takes to notice a stop, in seconds. -->
      <poll_interval>1</poll_interval>
    </default>
    <!-- The engine's own session has no password. It holds the one seat, so nobody else gets in. -->
    <own>
      <max_sessions_for_user>1</max_sessions_for_user>
    </own>
    <reader>
      <profile>default</profile>
      <readonly>2</readonly>
      <allow_ddl>0</allow_ddl>
      <!-- A query on the whole of a view holds inputs, so it takes small steps. -->
      <max_bytes_before_external_group_by>{{.Share 6}}</max_bytes_before_external_group_by>
      <max_bytes_before_remerge_sort>{{.Share 32}}</max_bytes_before_remerge_sort>
      <max_block_size>4096</max_block_size>
      <preferred_block_size_bytes>500000</preferred_block_size_bytes>
      <max_execution_time>{{.ReaderSeconds}}</max_execution_time>
      <max_memory_usage>{{.ReaderMemory}}</max_memory_usage>
      <max_memory_usage_for_user>{{.ReaderMemory}}</max_memory_usage_for_user>
      <max_temporary_data_on_disk_size_for_user>17179869184</max_temporary_data_on_disk_size_for_user>
      <constraints>
        <!-- Zero means no limit, hence the minimums. -->
        <max_execution_time><min>0.001</min><max>{{.ReaderSeconds}}</max></max_execution_time>
        <max_memory_usage><min>1</min><max>{{.ReaderMemory}}</max></max_memory_usage>
        <max_memory_usage_for_user><readonly/></max_memory_usage_for_user>
        <max_temporary_data_on_disk_size_for_user><readonly/></max_temporary_data_on_disk_size_for_user>
        <max_untracked_memory><readonly/></max_untracked_memory>
        <!-- These name files, which formatRow would read. -->
        <format_schema><readonly/></format_schema>
        <format_schema_source><readonly/></format_schema_source>
        <format_template_row><readonly/></format_template_row>
        <format_template_resultset><readonly/></format_template_resultset>
        <output_format_schema><readonly/></output_format_schema>
        <input_format_record_errors_file_path><readonly/></input_format_record_errors_file_path>
      </constraints>
    </reader>
    <!-- Only tooltrail's own statements run here, each for one ordinary user. -->
    <users>
      <profile>default</profile>
      <readonly>2</readonly>
      <allow_ddl>0</allow_ddl>
      <max_bytes_before_external_group_by>{{.Share 16}}</max_bytes_before_external_group_by>
      <max_bytes_before_external_sort>{{.Share 16}}</max_bytes_before_external_sort>
      <max_execution_time>60</max_execution_time>
      <max_memory_usage>{{.Share 4}}</max_memory_usage>
      <max_memory_usage_for_user>{{.Share 2}}</max_memory_usage_for_user>
      <max_temporary_data_on_disk_size_for_user>4294967296</max_temporary_data_on_disk_size_for_user>
    </users>
  {{.ExtraProfiles}}</profiles>
  <users>
    <default>
      <password></password>
      <networks><ip>127.0.0.1</ip></networks>
      <profile>own</profile>
      <grants><query>GRANT SYSTEM LISTEN, CREATE TEMPORARY TABLE ON *.*</query></grants>
    </default>
    <admin>
      <password_sha256_hex>{{.AdminHash}}</password_sha256_hex>
      <networks><ip>127.0.0.1</ip></networks>
      <profile>default</profile>
      <grants><query>GRANT ALL ON *.* WITH GRANT OPTION</query></grants>
    </admin>
    <reader>
      <password_sha256_hex>{{.ReaderHash}}</password_sha256_hex>
      <networks><ip>127.0.0.1</ip></networks>
      <profile>reader</profile>
      <grants><query>GRANT SELECT ON tooltrail.*</query></grants>
    </reader>
    <users>
      <password_sha256_hex>{{.ReaderHash}}</password_sha256_hex>
      <networks><ip>127.0.0.1</ip></networks>
      <profile>users</profile>
      <grants><query>GRANT SELECT ON tooltrail.*</query></grants>
    </users>
    {{.ExtraUsers}}
  </users>
</clickhouse>
