FROM wiretag-test/base
COPY jars /opt/kafka/jars
COPY start /opt/kafka/start
CMD ["bash", "/opt/kafka/start"]
