# Brokers and a registry for trying things by hand: docker compose -f docker/compose.yaml up
name: wiretag

services:
  kafka:
    image: ${WIRETAG_KAFKA_IMAGE:-apache/kafka:4.1.1}
    env_file: kafka.env
    environment:
      KAFKA_ADVERTISED_LISTENERS: CLIENT://127.0.0.1:9092,INTERNAL://localhost:9094
    ports: ["127.0.0.1:9092:9092"]

  rabbitmq:
    image: ${WIRETAG_RABBITMQ_IMAGE:-rabbitmq:4.2}
    ports: ["127.0.0.1:5672:5672"]

  activemq:
    image: ${WIRETAG_ACTIVEMQ_IMAGE:-apache/activemq:6.3.2}
    ports: ["127.0.0.1:61613:61613"]
    volumes: ["./activemq.xml:/opt/apache-activemq/conf/activemq.xml:ro"]

  registry:
    build: { context: .., dockerfile: docker/server/Dockerfile }
    # Like the brokers, it is open to this machine and to the other containers here.
    command: ["--open-to-anyone"]
    ports: ["127.0.0.1:8081:8081"]
    volumes: ["schemas:/data"]

volumes:
  schemas:
