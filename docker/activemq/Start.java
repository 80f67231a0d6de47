import org.apache.activemq.broker.BrokerFactory;

/** Runs a broker until it is signalled, with its settings where apache/activemq has them. */
public class Start {
  public static void main(String[] arguments) throws Exception {
    BrokerFactory.createBroker("xbean:file:conf/activemq.xml", true).waitUntilStopped();
  }
}
