<!-- One broker that speaks STOMP, for compose.yaml and the tests. -->
<beans xmlns="http://www.springframework.org/schema/beans"
  xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="
    http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" dataDirectory="/tmp/activemq" useJmx="false">
    <destinationPolicy>
      <policyMap>
        <policyEntries>
          <!-- For tests of a refusal: these queues are full once they have a message. -->
          <policyEntry queue="full.&gt;" memoryLimit="1" cursorMemoryHighWaterMark="100">
            <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
          </policyEntry>
          <!-- For tests of a queue that the broker cannot hold in memory. -->
          <policyEntry queue="small.&gt;" memoryLimit="1 mb"/>
        </policyEntries>
      </policyMap>
    </destinationPolicy>

    <persistenceAdapter>
      <!-- Faster than the default, and safe from all but a crash of the machine. -->
      <kahaDB directory="/tmp/activemq/kahadb" journalDiskSyncStrategy="periodic"/>
    </persistenceAdapter>

    <systemUsage>
      <!-- A full queue would otherwise block its producers for good. -->
      <systemUsage sendFailIfNoSpaceAfterTimeout="200"/>
    </systemUsage>

    <plugins>
      <simpleAuthenticationPlugin anonymousAccessAllowed="true" anonymousGroup="users">
        <users>
          <authenticationUser username="guest" password="guest" groups="users"/>
        </users>
      </simpleAuthenticationPlugin>
    </plugins>

    <transportConnectors>
      <transportConnector name="stomp" uri="stomp://0.0.0.0:61613?wireFormat.maxFrameSize=10485760"/>
    </transportConnectors>
  </broker>
</beans>
