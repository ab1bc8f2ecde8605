<?xml version="1.0" encoding="UTF-8"?>
<policymap>
  <!-- Other workers have the other cores. -->
  <policy domain="resource" name="thread" value="1"/>
  <!-- PHP's memory_limit does not count this. Larger images go through the disk, which /tmp is not on. -->
  <policy domain="resource" name="memory" value="256MiB"/>
  <policy domain="resource" name="map" value="512MiB"/>
  <policy domain="resource" name="disk" value="2GiB"/>
  <policy domain="resource" name="temporary-path" value="/var/tmp"/>
  <policy domain="resource" name="width" value="32KP"/>
  <policy domain="resource" name="height" value="32KP"/>
  <!-- An upload may not have it read other files or URLs, or run a script. -->
  <policy domain="path" rights="none" pattern="@*"/>
  <policy domain="filter" rights="none" pattern="*"/>
  <policy domain="coder" rights="none" pattern="{URL,HTTP,HTTPS,FTP,FILE,MSL,TEXT}"/>
</policymap>
